import { condition, defineQuery, defineSignal, setHandler, workflowInfo } from '@temporalio/workflow';
import { isGrant, isPreemption } from '../../core/messages.js';
import { QUERY, SIGNAL } from '../../core/protocol.js';
import type { Claim, Grant, LeaseReport, Ticket } from '../../core/ticket.js';
import type { Trail } from '../trail.js';
import type { Courier } from '../courier.js';

const MALFORMED = { code: 'malformed_message', message: 'Only the orchestrator sends this.' };

/** A task's side of the lease protocol. It holds at most one ticket or lease at a time. */
export class Slot {
  claim: Claim | null = null;
  /** The critical task for which the present lease has to yield. */
  preemptedBy: string | undefined;
  private grant: Grant | undefined;
  private serial = 0;

  constructor(
    private readonly courier: Courier,
    trail: Trail,
  ) {
    setHandler(defineQuery<Claim | null>(QUERY.claim), () => this.claim, {
      description: 'Internal: the ticket or lease that this task holds.',
    });
    setHandler(
      defineSignal<[unknown]>(SIGNAL.preempt),
      (message) => {
        if (!isPreemption(message)) trail.refuse(SIGNAL.preempt, MALFORMED);
        else if (message.serial === this.claim?.ticket.serial && this.claim.ticket.preemptible)
          this.preemptedBy = message.for;
      },
      { description: 'Internal: the orchestrator needs the slot for a critical task.' },
    );
    setHandler(
      defineSignal<[unknown]>(SIGNAL.grant),
      (message) => {
        if (isGrant(message)) this.receive(message);
        else trail.refuse(SIGNAL.grant, MALFORMED);
      },
      { description: 'Internal: the orchestrator grants a lease.' },
    );
  }

  /** There is no timer here. If the ticket is lost, the Monitor's sweep finds it in the task's memo. */
  async acquire(request: Omit<Ticket, 'serial' | 'run'>): Promise<Grant> {
    this.serial = Math.max(this.serial + 1, Date.now());
    this.claim = { ticket: { ...request, serial: this.serial, run: workflowInfo().runId } };
    this.courier.send(SIGNAL.claim, this.claim);
    while (!this.grant) await condition(() => this.grant !== undefined);
    return this.grant;
  }

  /** By ticket, because a cancel can arrive while the grant is on its way. */
  async release(report?: LeaseReport): Promise<void> {
    if (!this.claim) return;
    const { task, serial, run } = this.claim.ticket;
    this.courier.send(SIGNAL.release, { task, serial, run, report });
    this.forget();
    // At once, as the next stage may wait for the ledger.
    await this.courier.deliver();
  }

  /** For a lease that the orchestrator has back already. */
  forget(): void {
    this.claim = null;
    this.grant = this.preemptedBy = undefined;
  }

  private receive(grant: Grant): void {
    const { task, serial, run } = grant;
    if (serial !== this.claim?.ticket.serial) {
      // A grant for a ticket that was given up. One that is older than the present ticket frees nothing else.
      this.courier.send(SIGNAL.release, { task, serial, run });
    } else if (!this.grant) {
      this.grant = grant;
      this.claim = { ...this.claim, agent: grant.agent };
    } else if (this.grant.agent !== grant.agent) {
      // A rebuilt orchestrator has granted the ticket a second time. It is told what really runs.
      this.courier.send(SIGNAL.claim, this.claim);
    }
  }
}
