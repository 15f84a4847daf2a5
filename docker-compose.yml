# Temporal on PostgreSQL, its Web UI, and Yardmaster's workers. See docs/deployment.md.
name: yardmaster

x-password: &password ${POSTGRES_PASSWORD:-temporal}

x-worker: &worker
  build: .
  image: yardmaster
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  environment:
    TEMPORAL_ADDRESS: temporal:7233
  depends_on:
    namespace: { condition: service_completed_successfully }

services:
  postgres:
    image: postgres:16
    restart: unless-stopped
    environment:
      POSTGRES_USER: temporal
      POSTGRES_PASSWORD: *password
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=temporal]
      interval: 2s
      retries: 60

  schema:
    image: temporalio/admin-tools:1.30.1
    entrypoint: [sh, /setup/prepare-temporal.sh, schema]
    environment:
      SQL_PASSWORD: *password
    volumes: [./docker:/setup:ro]
    depends_on:
      postgres: { condition: service_healthy }

  temporal:
    image: temporalio/server:1.30.1
    restart: unless-stopped
    environment:
      DB: postgres12
      DB_PORT: 5432
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: temporal
      POSTGRES_PWD: *password
      BIND_ON_IP: 0.0.0.0
      DYNAMIC_CONFIG_FILE_PATH: /etc/temporal/dynamic.yaml
    volumes: [./docker/temporal-dynamic.yaml:/etc/temporal/dynamic.yaml:ro]
    ports: ['127.0.0.1:7233:7233']
    depends_on:
      schema: { condition: service_completed_successfully }

  namespace:
    image: temporalio/admin-tools:1.30.1
    entrypoint: [sh, /setup/prepare-temporal.sh, namespace]
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    volumes: [./docker:/setup:ro]
    depends_on: [temporal]

  ui:
    image: temporalio/ui:2.49.1
    restart: unless-stopped
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    ports: ['127.0.0.1:8233:8080']
    depends_on: [temporal]

  control:
    <<: *worker
    hostname: control
    command: [worker, --control]
    volumes: [./docker:/etc/yardmaster:ro, ledger:/var/lib/yardmaster]

  agents:
    <<: *worker
    hostname: agents
    command: [worker, --agent, echo]
    volumes: [./docker:/etc/yardmaster:ro, work:/var/lib/yardmaster]

volumes:
  postgres:
  ledger:
  work:
