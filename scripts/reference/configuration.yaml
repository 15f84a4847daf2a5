introduction: |
  `yardmaster.yaml` is found by `--config`, then `YARDMASTER_CONFIG`, then upward from the current folder. An unknown key is an error. For an editor, the package has a JSON Schema in `dist/yardmaster.schema.json`. [Policy](../policy.md) says how the keys of the policy and of the machine differ.

  ```yaml
  version: 1
  pool: default

  agents:
    claude: { kind: claude-code, capacity: 2, weight: 3, capabilities: [code], quota: anthropic }
    codex: { kind: codex, capabilities: [code], env: { OPENAI_API_KEY: 'env:OPENAI_API_KEY' } }
    codemod: { kind: command, run: [node, ./agents/codemod.mjs], capabilities: [codemod], timeout: 5m }
    mailer: { kind: http, url: 'http://127.0.0.1:8080/jobs', capabilities: [mail] }

  repos:
    shop:
      url: ../shop
      setup: npm ci
      checks: [npm test]
      protected: ['.github/**']
      deliver: merge
      approval: risky

  types:
    mail: { requires: [mail], idempotent: false }

  quotas:
    anthropic: { concurrency: 2, starts: 50, per: 5h }

  limits:
    budget: { usd: 5 }
    daily: { usd: 100 }

  notify:
    - { kind: slack, url: 'env:SLACK_WEBHOOK_URL' }
  ```

  - **Durations** have units, as in `500ms`, `90s`, `1h30m` or `2d`. **Sizes** are as in `500KB`, `20MB` or `2GB`.
  - **Names** are a letter, and then up to 47 letters, digits, `-` or `_`.
  - **Paths** start at the file. In `run` and `args` that holds for the program, for the script of an interpreter such as `node`, and for an argument that begins with `./`, `../` or `~/`.
  - **[Secrets](../security.md#secrets)** can stand in `env`, `headers`, `url`, `token` and `secret`. A repository's `url`, and the settings of the ledger and of traces, cannot come from Vault.
  - **A restart** is needed for `pool`, `dataDir`, `server`, `console`, `telemetry`, `trackers`, `traffic`, `encryption` and `ledger`.

sections:
  This machine:
    keys:
      version: The format of this file.
      pool: The pool's name.
      dataDir:
        Where it keeps its data. The default is under `~/.local/state/yardmaster`, and is named after this file's
        folder. Set it if that folder may move.
      policyAsOf: Written by `policy pull`. The file knows the policy up to that time.
      worker.name: What the pool calls this machine. The default is the host's name.
      worker.checks:
        How many checks run at once here. The default is the number of cores. At `0`, other machines check and deliver.
      server.ssh: The machine that has the server, if it is another. `join` writes this.
      server.sshConfig: A configuration file for `ssh`.
      server.port: The embedded server's port, on loopback.
      server.uiPort: The port of Temporal's Web UI.
      server.uiUrl: The Web UI of a cluster, or another name for the embedded one.
      server.consolePort: The console's port. The default is 8240, or any free port if that is taken.
      server.accounts: Other accounts of this machine that may reach the server, by name or id.
      server.retention: How long the embedded server, and so `list`, remembers a task that has ended.
      server.sync: '`normal` is faster, and can lose the last writes in a power cut.'
      console.host: The address at which the console listens.
      console.url: The address under which people reach it.
      console.tls: '`cert` and `key`, as PEM files.'
      ledger.url: A `postgres://` URL. The default is a file in `dataDir`.
      ledger.key: The key that signs the audit, as `env:NAME` or `file:PATH`. The default is made in `dataDir`.
      sandbox: '`true`, `false` or `{ network, read, write }`. See [the sandbox](../sandbox.md#allowing-more-or-less).'
      storage.checkpoint: How often a running agent's edits are saved.
      storage.logSize: For one attempt's log. Past it, the start and the last 16 KB are kept.
      storage.logsSize: For all logs. The oldest go first.
      storage.logAge: How long logs and conversations are kept.
      storage.worktreeSize: An attempt whose folder is larger is stopped and escalated.
      storage.worktreeAge: When a worktree that a dead worker left is saved and removed.
      telemetry.logs: The format of a worker's log.
      telemetry.traces: '`url` and `headers` of an OTLP collector.'
      notify.kind: '`notify` is a list of [notifiers](../failures.md#alerts), which the control worker reads.'
      notify.url: For `webhook` and `slack`.
      notify.secret: Signs a `webhook`.
      notify.run: The program and arguments of a `command`.
      notify.env: Its variables.
  Agents:
    about: See [Agents](../agents.md). "Coding programs" are `claude-code`, `codex` and `opencode`.
    keys:
      agents.NAME.kind: Required.
      agents.NAME.capacity: Tasks at once.
      agents.NAME.weight: Its share of the load. At `0` it takes only tasks that name it.
      agents.NAME.capabilities: It gets a task only if it has all that the task `requires`.
      agents.NAME.quota: Agents that name the same quota rest together.
      agents.NAME.tier: A task [starts on the lowest](../guides/cost.md#cheap-agents-first). The default is 1.
      agents.NAME.timeout: For one attempt.
      agents.NAME.idleTimeout:
        For an attempt that prints nothing. The default is 15 minutes for coding programs and `acp`.
      agents.NAME.env: Variables to add, such as `ANTHROPIC_API_KEY`.
      agents.NAME.run: For `command` and `acp`, the program and its arguments, as a list. No shell reads it.
      agents.NAME.url: For `http`.
      agents.NAME.headers: "For `http`, as in `{ Authorization: 'env:MAILER_AUTH' }`."
      agents.NAME.program: A coding program's name or path. The default is `claude`, `codex` or `opencode`.
      agents.NAME.model: The default is the program's own.
      agents.NAME.args: More arguments for a coding program.
      agents.NAME.permissionMode:
        Claude Code's `--permission-mode`, Codex's `--sandbox`, or whether opencode gets `--auto`.
      agents.NAME.ownLogin:
        Use the login and settings that the program has on this machine. With `false` it gets an empty HOME.
      agents.NAME.sandbox: In place of the top level's.
      agents.NAME.vaultToken: '`policies` and `ttl` (1 hour by default) of a Vault token for each attempt.'
      agents.NAME.speed: Only for planning. At `2` it takes half of a task's estimate.
      agents.NAME.usdPerHour: Only for planning.
      quotas.NAME.concurrency: Tasks at once, over all agents on the quota.
      quotas.NAME.starts: How many attempts may start in any period of `per`.
      quotas.NAME.per: That period.
      elsewhere: The policy's keys of `agents`, `repos` and `traffic` that only other machines serve.
  Repositories:
    keys:
      repos.NAME.url: Any git URL or a path. git runs with the worker's own credentials.
      repos.NAME.branch: Work starts from it, and lands on it.
      repos.NAME.setup: A shell line that runs before the agent and before the checks.
      repos.NAME.lockfiles:
        Globs of all that `setup` depends on, by which [it is cached](../lifecycle.md#the-setup-cache). `[]` turns the
        cache off.
      repos.NAME.checks: 'Shell lines, or `{ run: LINE, paths: [GLOB] }`. With none, a person is always asked.'
      repos.NAME.checkTimeout: For `setup` and for each check.
      repos.NAME.env: Variables for `setup` and the checks, which also get `CI=true`.
      repos.NAME.sandbox: For `setup` and the checks, in place of the top level's.
      repos.NAME.hooks: Whether work has to pass the commit hooks.
      repos.NAME.protected: Globs or folders. A change to them always needs a person.
      repos.NAME.maxFiles: Above this, a change counts as large.
      repos.NAME.maxLines: The same for lines.
      repos.NAME.planner: A capability. An agent that has it plans each task.
      repos.NAME.reviewer: A capability. An agent that has it reviews each change.
      repos.NAME.reworkRounds: How often findings send work back before it is escalated.
      repos.NAME.approval: '[Which tasks](../lifecycle.md#the-review) stop at the gate.'
      repos.NAME.deliver: '[Where approved work goes](../delivery.md).'
      repos.NAME.shareWork:
        Whether unfinished work goes to the remote for other machines. It does unless `url` is a path.
      repos.NAME.github:
        "For pull requests: `token`; `repo`, as `OWNER/NAME`; `api`, the API's address; and `poll`, 30 s by default."
      repos.NAME.gitlab: The same for GitLab.
      repos.NAME.gitea: The same for Gitea and Forgejo.
  Trackers:
    about: The control worker reads these. See [Connect a tracker](../guides/trackers.md).
    keys:
      trackers.NAME.kind: Use `gitea` for Forgejo.
      trackers.NAME.repo: The repository under `repos` in which the work is done.
      trackers.NAME.api:
        As in `https://git.example.com/api/v1` or `https://acme.atlassian.net`. GitHub, GitLab and Linear have a
        default.
      trackers.NAME.token: The default is `env:GITHUB_TOKEN`, `env:GITLAB_TOKEN` and so on.
      trackers.NAME.project: "`OWNER/NAME` on a forge, or a team's key in Linear."
      trackers.NAME.label: The label that starts a task. Not for Jira.
      trackers.NAME.query: For Jira, JQL such as `project = SHOP AND labels = yardmaster`.
      trackers.NAME.user: For Jira, the mail address of the API token. Without it, the token is a bearer token.
      trackers.NAME.poll: Between looks. A ticket whose blocker has no task is looked at every tenth time.
      trackers.NAME.key: With `access`, the file of a private key with the roles `submitter` and `operator`.
  Budgets and limits:
    keys:
      limits.budget: '`usd`, `tokens` and `time` for each task.'
      limits.daily: The same for the pool, for each UTC day.
      prices.NAME.input: Dollars for a million tokens of that model.
      prices.NAME.cachedInput: The default is `input`.
      prices.NAME.output: For a million tokens of output.
      limits.maxDelay: How far off a start may be.
      limits.heartbeatTimeout: How long a worker may be silent. It has to outlast a restart of the server.
      limits.historyEvents: The orchestrator begins a new run at this length of history.
  Routing and retries:
    keys:
      routing.strategy: '[Which agent](../routing.md#strategies) gets a task.'
      routing.order: '[Which task](../routing.md#order) goes next.'
      routing.ageing: A waiting task rises one priority in this time.
      routing.spillAfter: How long a task waits for the agent of its affinity key or batch.
      routing.batchSize: How many tasks of a batch may run in a row, ahead of their turn.
      routing.concurrency: 'A limit for each `concurrencyKey` that may have more than 1, as in `{ staging: 3 }`.'
      retry.attempts: Failed attempts before a task is escalated, across all agents and rounds.
      retry.backoff: How the wait between attempts grows.
      retry.initial: The first wait. A longer Retry-After wins.
      retry.factor: Its growth.
      retry.max: The longest wait.
      retry.jitter: Each wait is shortened by up to this share.
      retry.maxElapsed: The most time in failed attempts and their waits. Queues, rests and gates do not count.
      retry.holdSlot: A longer wait gives the slot back.
      breaker.failures: How many of its own failures in a row open an agent's breaker.
      breaker.cooldown: Until it is tried again. This doubles each time.
      breaker.maxCooldown: The longest cooldown.
      escalation.timeout: An escalation that nobody answers is then dead-lettered. `0s` skips the wait.
      escalation.repeats: The same failure this many times in a row escalates a task.
      monitor.interval: Between the Monitor's rounds. An idle pool waits 12 times as long.
      monitor.stalledAfter: A task that has held or awaited a slot for this long raises an alert.
      monitor.retryStorm: This many failed attempts in five minutes raise an alert.
  Types:
    about: A task can have any `type`. One that is listed here gets these rules.
    keys:
      types.NAME.requires: Capabilities, added to the task's own.
      types.NAME.idempotent: If `false`, its tasks never run again without a person, and a person reviews each result.
      types.NAME.approval: The stricter of this and the repository's holds.
      types.NAME.retry: Replaces the pool's, key by key.
      types.NAME.budget: Replaces the pool's, key by key.
      types.NAME.criteria: Passed to the agent.
      types.NAME.context: Passed to the agent.
      types.NAME.strategy: In place of the pool's.
      types.NAME.startWindow: Its [window](../scheduling.md#windows).
      types.NAME.payloadSchema: A JSON Schema (2020-12). A task whose payload breaks it is refused.
      types.NAME.resultSchema: The same for a job's result. A result that breaks it is reworked, twice at most.
      types.NAME.cache: How long [a result is reused](../scheduling.md#task-types).
      types.NAME.consult:
        'An agent to ask first, or a command as `{ run, env, timeout, capacity }`. That shows in `fleet` as
        `consult-TYPE`.'
      types.NAME.compensate: The type that undoes this one.
  Approval and security:
    keys:
      gates.remind: Alerts again at this interval while a gate is open.
      gates.expire: A task or change that has awaited approval for this long ends as `expired`.
      changes.autoApprove.keys: The most keys of the policy that can change without a person.
      changes.autoApprove.points: The same for percentage points of traffic.
      changes.autoApprove.hours: A [window](../scheduling.md#windows), outside which every change needs a person.
      changes.perHour: The most changes of the policy, and of each traffic target.
      changes.trial.share: The percentage of tasks that [try a new policy](../policy.md#trials).
      changes.trial.watch:
        At `0s`, and with a `share` of 100, there is no trial. Asking for a less careful trial needs a person.
      changes.trial.minTasks: How many tasks have to end in a trial.
      changes.trial.tolerance: How much higher their rate of failures or retries may be.
      changes.trial.deadline: How much longer a trial waits for those tasks.
      access.people.NAME.key: The public key that `keys new` prints.
      access.people.NAME.roles:
        '[Any of](../security.md#who-may-decide) `submitter`, `approver`, `operator` and `admin`.'
      access.approvers: How many people have to approve, up to 5.
      access.notSubmitter: Nobody approves what they submitted or proposed.
      access.revoked: Keys that `keys revoke` has ended. Later policies keep them.
      secrets.vault.address: Vault's address.
      secrets.vault.token: The worker's token for it.
      secrets.vault.namespace: Its namespace.
      encryption.keys: The keys, by id.
      encryption.use: The id of the key for new data.
  Traffic:
    about: See [Shift traffic](../guides/traffic.md). Addresses are IP addresses, not names.
    keys:
      traffic.NAME.backends:
        By name, each with `address`, its first `weight`, a `zone`, and a `capacity` in requests a second.
      traffic.NAME.total: What the weights add up to. HAProxy takes up to 256.
      traffic.NAME.step: The most percentage points in one step.
      traffic.NAME.watch: How long each step is watched.
      traffic.NAME.deadline: How much longer it may wait for evidence.
      traffic.NAME.approveSteps: Ask before each further step. The watch goes on meanwhile.
      traffic.NAME.limits.errorRate: The share of tries that may fail or answer 5xx. Fewer than three never break it.
      traffic.NAME.limits.p95: Latency. HAProxy's statistics give a mean in its place, and Envoy's give none.
      traffic.NAME.limits.saturation: The share of its capacity that a backend may use.
      traffic.NAME.limits.minRequests: How many requests a step needs as evidence.
      traffic.NAME.zones: The least percentage for each zone.
      traffic.NAME.affinity.key: What a consistent hash goes by, as in `$cookie_session`.
      traffic.NAME.affinity.maxMoved: The percentage of sessions that may move.
      traffic.NAME.monitor.interval: Between samples.
      traffic.NAME.monitor.retention: How long samples are kept.
      traffic.NAME.monitor.heal: Propose to take traffic off a failing backend, and to give it back.
      traffic.NAME.monitor.cooldown: Before it gets its traffic back.
      traffic.NAME.monitor.health: A path to probe. Without it, a probe only connects.
      traffic.NAME.hosts: Several hosts by name. Each may have its own `proxy` and `metrics`.
      traffic.NAME.proxy.kind: Required.
      traffic.NAME.proxy.file: The file that Yardmaster owns.
      traffic.NAME.proxy.program: The binary for rehearsals.
      traffic.NAME.proxy.options: Added to each server's line.
      traffic.NAME.proxy.extra: More lines for the upstream or backend.
      traffic.NAME.proxy.check: The command that checks the configuration. For nginx it is `[nginx, -t]`.
      traffic.NAME.proxy.reload: The command that reloads nginx.
      traffic.NAME.proxy.probe: A free address, at which nginx says which file it runs.
      traffic.NAME.proxy.socket: HAProxy's admin socket.
      traffic.NAME.proxy.admin: Envoy's admin address.
      traffic.NAME.metrics.kind: Where the evidence comes from.
      traffic.NAME.metrics.file: nginx's access log.
      traffic.NAME.metrics.url: Prometheus's address.
      traffic.NAME.metrics.headers: Headers for it.
      traffic.NAME.metrics.requests: A query for a backend's requests.
      traffic.NAME.metrics.errors: A query for its errors.
      traffic.NAME.metrics.p95: An optional query, in seconds.
      traffic.NAME.metrics.saturation: An optional query.
