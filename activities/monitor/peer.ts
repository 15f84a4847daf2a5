/** What one machine answers when another asks after a repository. */
import type { PeerRequest, Trial } from '../../core/protocol/lookup.js';
import { isSameRemote } from '../../core/security/remote.js';
import { entryOf } from '../../core/util/json.js';
import type { Machine } from '../host/machine.js';
import { heartbeating } from '../support/heartbeat.js';
import { passesTrial } from '../tester/fitness.js';

export interface Peer {
  answerPeer(request: PeerRequest): Promise<boolean>;
  runTrial(trial: Trial): Promise<boolean>;
}

export function createPeer(machine: Machine): Peer {
  return {
    async answerPeer({ repo, remote, task, approved, commit }) {
      const own = entryOf(machine.config.policy.repos, repo)?.remote;
      if (own === undefined || !isSameRemote(own, remote) || !machine.clone(repo).shares) return false;
      if (task !== undefined) await machine.clone(repo).offer(task, approved);
      return commit === undefined || machine.clone(repo).has(commit);
    },
    runTrial: (trial) => heartbeating((signal) => passesTrial(machine, trial, signal)),
  };
}
