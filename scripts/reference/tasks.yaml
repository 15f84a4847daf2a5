about: |
  Give a task by `submit`'s options, or in [a file](../importing.md). It needs a `prompt`, a `type` or a `payload`. It can be 256 KB as JSON, and nest 32 levels deep.

  ```jsonl
  { "id": "fix-login", "repo": "shop", "prompt": "Fix the redirect loop on /login", "priority": "high" }
  { "id": "digest-52", "type": "mail", "payload": { "week": 52 }, "delay": "2h" }
  ```
fields:
  id: Up to 128 of `A-Za-z0-9._:-`. It is made up if you give none. An id is used only once.
  prompt: What to do, in words.
  type: Its kind. The policy can have [rules for it](configuration.md#types).
  payload: Any JSON for the agent.
  repo: The repository to change. Without one, the task is a job.
  contextRefs: Paths, links or tickets for the agent to look at.
  constraints: Passed to the agent.
  title: For people, and the commit's subject.
  url: A link to its ticket.
  labels: Up to 20, for `--label`.
  requires: Up to 8 capabilities. A task that no agent can take is refused.
  after: Up to 100 ids of [tasks that come first](../lifecycle.md#tasks-that-come-after-others).
  priority: The default is `normal`.
  delay: The earliest start, as a duration from submission.
  scheduledAt: The earliest start, as an ISO 8601 time with a zone.
  startWindow: '[The hours](../scheduling.md#windows) in which it may start.'
  maxWait: It expires if no agent has taken it in this time.
  deadline: When the agents have to be done.
  onDeadlineMiss: '[What happens](../scheduling.md#maxwait-and-deadlines) then.'
  affinity: A key of up to 128 characters that keeps tasks [on one agent](../routing.md#strategies).
  concurrencyKey: Tasks with the same key run one at a time.
  batchKey: Tasks with the same key run in a row, and share a set-up.
  preemptible: A critical task may take its slot.
  idempotent: If `false`, it never runs again without a person, and a person reviews its result.
  estimate: How long it takes. Only `plan` and `simulate` use it.
  approval: May be stricter than the policy, and not looser.
  retry: May be stricter than the policy, and not looser.
  budget: '`usd`, `tokens` and `time`. They may be lower than the policy, and not higher.'
states:
  scheduled: Its start time has not come, or its window is closed
  queued: It waits for a slot, a predecessor, advice, its repository or the end of a backoff
  running: An agent, the checks, the review or the delivery is at work; `stage` says which
  awaiting-approval: A person has to decide, here or on its pull request
  escalated: It is stuck or has a question, and a person has to decide
  succeeded: It was delivered and read back
  rejected: A person rejected it, or it was invalid
  cancelled: It was cancelled, or terminated in Temporal
  expired: It passed its `maxWait` or `gates.expire`, or was dropped at its deadline
  dead-lettered: Nobody answered its escalation in `escalation.timeout`
  rolled-back: A change was applied, at least in part, and undone
rules:
  checks_failed: [A check exits with an error or passes `checkTimeout`, Sent back]
  empty_change: [Nothing changed, Sent back]
  secret: ["The change adds a credential, or one of the machine's secrets", Sent back]
  short_secret:
    [
      "It adds one of the machine's secrets that has under 12 characters, and so may be an ordinary word",
      Needs a person,
    ]
  conflict_markers: [A conflict was left unresolved, Sent back]
  protected_path: ['A file matches `protected`, or is a `yardmaster.yaml`', Needs a person]
  storage_changed:
    - It takes a filter off in `.gitattributes`, deletes an encrypted file, or adds to `.gitmodules` or `.lfsconfig`
    - Needs a person
  run_by_git: ["A file is one of your git's hooks, or the script of a filter or merge driver", Needs a person]
  no_checks: [No check covers the changed paths, Needs a person]
  unfinished: [The agent says that the work is unfinished, Needs a person]
  not_reviewed: ['A second agent should have reviewed it, and gave no verdict', Needs a person]
  not_scanned: ['The diff is over 20 MB, or a file is over 200 MB', Needs a person]
  conflict_untouched: [The agent left a conflicting file as it got it, Needs a person]
  not_idempotent: [The job is not idempotent, Needs a person]
  predecessor_changed: [A task that it comes after was sent back or has ended, Sent back]
  base_rewritten: [The branch's history was rewritten beneath it, Sent back]
  amend_refused: [Commits that a person handed in were not taken, Risk]
  agent_review:
    - The second agent says `rework`, says `ask`, or passes it with findings
    - Sent back; needs a person; risk
  conflict_resolved: [The agent resolved a conflict, Risk]
  tests_removed: ['A test file is deleted, or a file loses or skips test cases', Risk]
  tests_prove_nothing: [Its new tests also pass without the rest of the change, Risk]
  tests_changed: [An existing test file is edited, Risk]
  checks_changed: ["A check's script, a commit hook or a tool's settings are edited", Risk]
  large_change: [It is over `maxFiles` or `maxLines`, Risk]
  unchanged: [The work is the same as what was sent back, Risk]
  flaky_check: [A check failed once and passed once, Risk]
  agent_hindered: ['The agent was refused a tool, a host or a path, so it may not have run the tests', Risk]
aboutOutput: |
  With `--json`, `submit`, `list` and `wait` print `{ "tasks": [...] }`. `list` adds a `cursor`, and an import its `label`. `cancel` and `retry` add the tasks that were `refused`. `logs` prints a line of `{ "attempt", "agent", "text" }` for each piece.

  `transcript` prints the events `said` (`text`), `ran` (`command`, `exitCode`, `output`), `edited` (`paths`), `asked` (`text`, `options`) and `spent` (`usd`, `tokens`). A `command` or `http` agent has only what its result says, and opencode tells of a command only when it has ended.

  `plan` prints `files`, `tasks`, `refused`, `withoutEstimate`, `lanes`, `hopeless`, `routing`, `changes`, `markdown`, and `simulated` with the forecasts `configured` and `chosen`. `simulate` prints `tasks`, `seed`, `recordedFinishMs`, `handoverMs`, `assumptions` and `forecasts`. A forecast has `name`, `finishMs`, `lowerBoundMs`, `tasks`, `unfinished`, `attempts`, `waits`, `missedDeadlines`, `utilisation`, `usd` and `agents`. `report` prints `tasks`, `outcomes`, `firstPass`, `rework`, `spend`, `agents`, `types`, `yield`, `failures`, `waiting`, `recommendations` and `timeline`.

  A task has these fields. Times are ISO 8601, in UTC.
output:
  id: Its id
  generation: 1, and one more each time that it is started anew after it has ended
  title: As submitted, or the start of its prompt
  type: As submitted
  repo: As submitted
  labels: As submitted
  priority: As it is now
  status: Its [state](#states)
  stage: The step that it is at
  waitingFor: What has to happen next
  heldUpBy: A task before it that waits for a person
  agent: The agent that last had it
  gate: '`kind`, `number`, `digest`, `reason`, `risk` and `openedAt`, while one is open; `asks` at a question'
  pullRequest: '`number`, `url`, `head` and the `work` in it'
  error: '[`code`](errors.md) and `message`'
  spend: '`usd`, `tokens` and `timeMs`. What no agent reported is `null`'
  submittedBy: Who signed it, with `access` on
  submitter: The user name that its client gave, which nothing verifies
  submittedAt: When it was submitted
  scheduledAt: Its earliest start
  updatedAt: When its state last changed
  task: The task as it was submitted
  plan: The rules that it runs under
  result: "A job's result. For code: `commit`, `branch`, the branch's `head`, and `replayedAs` if it was replayed"
  work: Its saved commit, and the base of that
  tested: The work that later tasks may build on
  sentBack: Why it last went back to an agent
  unfinished: Attempts that were lost, whose saved edits the next one looks for
  summary: The agent's account of the last round
  question: Its open question, with `text` and `options`
  doing: What its agent is doing now
  attempts:
    The last 200, with `number`, `agent`, `outcome`, `error`, `startedAt`, `endedAt`, `spend`, `counted`, `owner` and
    `nextDelayMs`
  evidence: Its checks, findings, files and destination
  diagnosis: "An escalation's `summary`, `evidence` and `remedy`"
  refusals: The last 20 messages that it refused
  audit: The last 200 entries of its trail
  change:
    "A change's `target`, `reason`, `summary`, `steps`, how many are `applied`, its `replay` and its signed `record`"
  link: Its page in Temporal's Web UI
  partial: No worker answered, so these further fields are empty
