introduction: |
  `show ID` gives a stuck task's code, with a remedy. With `--json`, any command gives its code as `error.code`. [Failures](../failures.md) says what Yardmaster does about a failure by itself.
sections:
  A task is stuck or has ended:
    attempts_exhausted, retry_time_exhausted, failure_repeats:
      - Its attempts or `retry.maxElapsed` are used up, or it failed alike `escalation.repeats` times
      - Read `logs ID`, and `retry ID --note "…"`
    too_many_interruptions:
      - 200 attempts were interrupted
      - Mend the agents or machines, and `retry`
    budget_exhausted:
      - Its budget is used up
      - '`retry ID --budget-usd AMOUNT`'
    outcome_unknown:
      - It is not idempotent, and may have had its effect before a failure or a restore
      - See whether it did, and `reject` or `retry`
    question:
      - The agent asks something
      - '`answer ID TEXT`'
    declined:
      - The agent will not do it, and says why
      - '`reject`, or `retry --note`'
    checks_failed, ci_failed, merge_conflict:
      - Its rework rounds are used up. Any [review rule](tasks.md#review-rules) that sends work back can stand here
      - Read `diff ID`, and `retry --note`, or `checkout` and `amend`
    base_fails:
      - A check fails on the branch even without the change
      - Mend the branch and `retry`. If this task is to mend it, `rework`
    cannot_commit:
      - git cannot store part of the work, as with an edit in a submodule
      - Do that part by hand, or mend what `doctor` names
    push_rejected:
      - The remote refused the push, or the task's branch has other work
      - Lift the obstacle, and `retry`. The approval holds
    landed_before:
      - The branch has another commit of a task with this id, as after a restore
      - '`reject`, or `retry` to land this one too'
    merged_earlier:
      - Its pull request was merged without this round
      - '`retry` opens a second one; `reject` keeps what was merged'
    github_refused, gitlab_refused, gitea_refused, jira_refused, linear_refused:
      - The service refused the token or the request
      - Mend what `doctor` names, and `retry`
    predecessor_failed:
      - A task that it comes after did not succeed
      - '`retry` goes on without that one'
    predecessors_conflict:
      - The tasks that it comes after conflict
      - Merge them by hand, and `retry`
    plan_failed, consult_failed, bad_answer:
      - The agent that plans or advises gave no answer that can be read
      - '`retry` asks again'
    planner_refused, specialist_refused:
      - That agent objects
      - '`retry` overrules it'
    deadline_missed, max_wait:
      - Its `deadline` or `maxWait` has passed
      - '`retry` if it is escalated, or submit it under a new id'
    window_never_opens:
      - Its window and its type's are never open together
      - Change one of them
    gate_expired:
      - Nobody approved it within `gates.expire`
      - Submit it under a new id
    repo_removed:
      - The policy no longer has its repository
      - Put that back, and `retry`
    work_missing:
      - Its commit is on a machine that is down
      - Start that machine, and `retry`
    work_elsewhere:
      - Its commit may hold a secret, so it stays on its machine, and no agent there could take the task
      - '`retry --agent` with an agent of that machine'
    prepare_failed, implement_failed, verify_failed, deliver_failed, attempt_failed:
      - Yardmaster's own step failed, and not the agent
      - Read the message and the worker's log, and `retry`
    rejected, cancelled, terminated:
      - A person ended it
      - None
  An attempt failed:
    exit_N, http_N:
      - The command exited with that code, or the service answered with that status
      - Read `logs ID`
    rate_limited:
      - A rate or usage limit is reached. In the HTTP API, a token has written too often
      - Wait; it goes on by itself
    auth:
      - The provider refuses the login
      - Log the program in again, and `resume AGENT`
    billing:
      - The account has no credit left, or has a spending cap
      - Add credit, and `resume AGENT`
    model_not_found:
      - The account has no such model
      - Correct the agent's `model`
    overloaded, server_error, unreachable, connection_lost, api_error, interrupted:
      - The provider or service is busy or away, or failed in another way
      - Wait; it is tried again
    context_overflow:
      - The prompt is too long for the model
      - Split the task, or point to large inputs instead of quoting them
    timeout, idle_timeout:
      - It ran past the agent's `timeout`, or printed nothing for its `idleTimeout`
      - Raise that, or split the task
    worktree_too_large:
      - Its folder grew past `storage.worktreeSize`
      - Raise that
    permission_denied:
      - The program was refused a tool, and changed nothing
      - Widen its `permissionMode` or `args`
    cannot_start:
      - The program is missing or does not start
      - Run `doctor` on its machine
    bad_reply, no_result, result_too_large:
      - Its result is missing, is not JSON in a plain file, or is over 256 KB
      - Mend the agent
    worker_lost, worker_stopped, unreported:
      - Its worker died or was stopped
      - None. If it recurs, the task is escalated, as it may use up the memory. Then see to that, and `retry`
    preempted, told:
      - It was stopped for a critical task, or to take a note
      - None
  A repository or a machine does not work:
    remote_failed, push_unconfirmed, git_failed:
      - The remote does not answer or refuses the login, or git failed
      - Mend the access; tasks go on by themselves
    setup_failed, checkout_failed:
      - '`setup` or the checkout fails'
      - Make it pass on a fresh clone; `doctor` runs it
    signing_failed:
      - A commit cannot be signed without a prompt
      - Mend what `doctor` names
    github_failed, gitlab_failed, gitea_failed, jira_failed, linear_failed, not_yet, not_on_branch:
      - The service is away, or does not show a push or a merge yet
      - Wait; it is tried again
    machine_rests:
      - A machine is drained or broken, and has passed the work on
      - See `fleet`
    repo_unknown:
      - This machine's file lacks the repository
      - Add it under `repos`
    wrong_remote:
      - This machine's `url` or `branch` is not the pool's
      - Correct it, or move the repository with `policy apply`
    repo_not_shared:
      - Two machines have the repository, and on one its `url` is a path
      - Use a URL that both reach
    secret_missing:
      - A variable, file or Vault entry is missing
      - Provide it to the worker
    disk_full:
      - The disk of `dataDir` is full
      - Make room
    cannot_confine:
      - The sandbox cannot work here
      - Follow the message, or see [the sandbox](../sandbox.md#where-it-cannot-work)
  Starting and connecting:
    no_config:
      - No `yardmaster.yaml` was found or could be read
      - Run `init` or `join`, or give `--config`
    invalid_config, invalid_pool, invalid_profile:
      - The configuration, the pool's name or the Temporal profile has a mistake
      - Correct the place that the message names
    temporal_unreachable:
      - Temporal does not answer
      - Start `up`, or check the address. A task whose worker lost the connection goes on by itself
    no_worker, no_answer, no_agent_worker, lookup_failed:
      - The worker that has the answer is down or failed
      - Start `up` on its machine
    namespace_unprepared:
      - The namespace lacks the search attributes
      - Run `up` once, or [add them](../deployment.md#a-cluster-or-temporal-cloud)
    port_taken, server_running:
      - Another process has the port or the `dataDir`
      - Stop it, or change `server.port`
    no_temporal_cli, server_failed:
      - The Temporal CLI is missing or did not start
      - Follow the message
    temporal_version:
      - The database is of another Temporal version
      - Set `YARDMASTER_TEMPORAL_CLI` to that version
    tunnel_failed:
      - '`ssh` could not log in without a prompt'
      - Make `ssh USER@HOST` work
    tunnel_needed:
      - The library was given a file that reaches its pool by SSH
      - Open a tunnel, and give its `address`
    no_pool:
      - The server that you join has no pool
      - Run `up` there
    nothing_to_serve:
      - This machine has no agent and no repository
      - Add one, or join with `--client`
    agent_taken:
      - Another machine serves an agent of that name
      - Rename yours
    version_mismatch:
      - This release differs from the control worker's
      - Install the same release
    no_ledger, ledger_unreadable:
      - The ledger is not here, is damaged, or is of a newer release
      - Run it on the control machine, upgrade, or restore
    wrong_ledger_key:
      - The ledger is signed with another key
      - Give all control workers the same `ledger.key`
    key_missing, undecodable:
      - The pool's data is encrypted with a key that is not here
      - Add it under `encryption.keys`
    bad_backup, wrong_pool:
      - The file is no backup, or is of another pool
      - Name the right file and `pool`
    service_failed, service_taken, systemd_failed:
      - The service did not start, or its unit is another file's
      - Read its journal, or give the pool another name
    demo_failed, no_nginx:
      - The demo failed, or needs nginx
      - Follow the message
  Bad input:
    ? usage, invalid_number, invalid_duration, invalid_time, invalid_limit, invalid_id, invalid_name, invalid_label,
      invalid_status, invalid_scope, invalid_note, invalid_map, invalid_cron, invalid_schedule, invalid_cursor
    : - An argument or option has the wrong form
      - Correct it as the message says; `--help` has examples
    invalid_task, invalid_payload:
      - A task's field is wrong, or its payload breaks its type's schema
      - Correct the field that is named
    invalid_request:
      - An API request is wrong. For an attempt, the model's provider refused it as invalid
      - Correct the request, or the task
    invalid_json, invalid_yaml, bad_encoding, ambiguous_file, no_header, unknown_column:
      - A file cannot be read as tasks
      - Correct the line that is named, or use `--map`
    no_tasks:
      - The file or period has no open tasks
      - Check the file, or give `--include-done`
    file_too_large, too_many_tasks, task_too_large, body_too_large, bundle_too_large:
      - It is over a limit
      - Split it
    unreadable_file, unwritable_file, no_folder:
      - A path is missing or not allowed
      - Correct the path
    file_exists, key_exists, not_empty, branch_exists, schedule_exists:
      - Something would be overwritten
      - Choose another name, or move it away
    id_conflict, task_exists:
      - The id belongs to another task
      - Choose another id
    unknown_repo, unknown_agent, unknown_machine, unknown_predecessor, unknown_target, unknown_proxy:
      - The pool has nothing of that name
      - Correct the name, or run `policy apply`
    task_not_found, attempt_not_found, schedule_not_found, version_not_found, key_not_found, token_not_found, no_route:
      - There is no such thing
      - List them, and correct the name
    no_capable_agent:
      - No agent has what the task `requires`
      - Add the capability to one
    loosens_policy, delay_too_long:
      - The task asks for more than the policy allows
      - Ask for less, or change the policy
    dependency_cycle:
      - Tasks come after each other in a circle
      - Take one link out
    no_agents, no_estimate:
      - A simulation lacks agents or estimates
      - Add agents, or give `--estimate`
    no_repository, bad_bundle, amend_refused:
      - '`checkout` or `amend` cannot use the folder or the commits'
      - Follow the message
    malformed_decision, malformed_message, unknown_signal:
      - A signal has the wrong name or form
      - See [Temporal's own tools](../library.md#temporals-own-tools)
  Refused as things stand:
    digest_required:
      - Away from a terminal, `approve` needs the digest
      - Take it from `show ID`
    stale_digest, gate_closed, wrong_decision:
      - That gate has closed, or does not take this decision
      - Look at the task again
    task_ended, task_not_open, not_waiting, not_listening, not_dead_lettered, still_closing:
      - The task is not in a state for that
      - Look at the task again
    no_diff, no_work:
      - The task has no such work yet
      - Wait until it has
    unsigned, unknown_key, wrong_key, invalid_key, bad_signature, key_revoked:
      - The request lacks a valid signature by a listed key
      - See [Who may decide](../security.md#who-may-decide)
    forbidden:
      - Your key lacks the role
      - Ask an admin
    own_work, already_approved:
      - Another person has to approve
      - Ask them
    order_used:
      - A signed order was sent twice, or is over a day old
      - Give it again
    no_token, invalid_token, token_ended, wrong_scope:
      - The token is missing, has ended or lacks the scope
      - Run `console` or `tokens new`
    unknown_host, unknown_origin:
      - The console does not go by that name
      - Set `console.url`
    unexpected:
      - A fault in Yardmaster
      - Run it again with `YARDMASTER_DEBUG=1`, and report it
  Changes of policy and traffic:
    file_out_of_date, no_policy:
      - The file lacks the policy, or others' changes of it
      - Run `policy pull`
    cannot_pull:
      - The file cannot be edited safely, or its `url` is out of date
      - Change the named keys by hand
    policy_changed, no_difference:
      - Another change came first
      - Look at `policy apply --dry-run`
    change_under_way, too_many_changes:
      - Another change is open, or `changes.perHour` is reached
      - Wait, or cancel the other
    budget_unenforceable:
      - A budget in dollars cannot stop a Codex agent
      - Give its `model` under `prices`
    invalid_change, invalid_weights, invalid_backend, all_zero:
      - The proposal is not valid
      - Correct it as the message says
    rules_conflict:
      - The new rules contradict each other, or would strand open tasks
      - Correct the file as the message says, and apply it again
    zone_share, capacity, affinity, backend_down:
      - The weights would break that constraint of the target, or send traffic to a backend that is down
      - Propose other weights, or mend the backend and `retry`
    not_initialised:
      - The proxy has no file yet
      - Run `traffic init` on its host
    no_earlier_state:
      - There is nothing to roll back to
      - Propose the weights that you want
    drift, not_as_approved:
      - The proxy, its file or its settings are not as planned
      - '`retry`, or propose it again'
    breach:
      - A backend or a trial broke its limits, and the change was undone
      - Mend the cause, and propose it again
    not_recovered:
      - A rollback would send traffic to a backend that is down
      - Bring that back, and `retry`
    proxy_failed, change_failed:
      - The proxy refused the file, or a step failed
      - Read the message and the proxy's log
alerts:
  approval: A task or change waits for approval
  escalation: One is stuck, or has a question
  breaker-open: An agent's breaker has opened
  repository: A repository's tasks wait for its remote, its `setup` or signing
  machine:
    A machine rests or is very slow, its disk is full, the ledger or a tracker is away, or no machine takes some work
  worker-missing: An agent that is not drained has had no worker for six rounds of the Monitor
  stalled: A task has held or awaited a slot for `monitor.stalledAfter`
  retry-storm: '`monitor.retryStorm` attempts have failed within five minutes'
  budget: The daily budget is used up, or a budget cannot stop an agent
  change-unusual: A change is far larger than usual, or multiplies a number
  rolled-back: A change has been undone
  backend: A backend breaks its limits and its weight cannot be moved, or its metrics give no evidence
  drift: A proxy or its file is not as Yardmaster left it, or it has no worker
