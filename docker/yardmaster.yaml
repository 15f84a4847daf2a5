# The configuration that the workers of docker-compose.yml read. Put your own agents and repositories here.
version: 1
dataDir: /var/lib/yardmaster
server: { uiUrl: 'http://127.0.0.1:8233' }

agents:
  echo: { kind: command, run: [cat] }
