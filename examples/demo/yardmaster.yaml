version: 1
pool: demo
dataDir: ./data

agents:
  left: { kind: command, run: [node, ./codemod.mjs], capabilities: [codemod] }
  right: { kind: command, run: [node, ./codemod.mjs], capabilities: [codemod] }

repos:
  shop:
    url: ./shop
    checks: [node check.mjs]
    protected: [billing]
    deliver: merge
    approval: risky
