import { randomUUID } from 'node:crypto';
import { userInfo } from 'node:os';
import { Client, Connection, WorkflowNotFoundError } from '@temporalio/client';
import { type PoolMemo, poolMemoOf } from '../../core/protocol/messages.js';
import { orchestratorId, workflowLink } from '../../core/protocol/names.js';
import type { Trouble } from '../../core/routing/health/troubles.js';
import type { Config } from '../../core/schemas/config.js';
import type { InForce, Policy } from '../../core/schemas/policy.js';
import { authorise, ownerOf } from '../../core/security/access.js';
import type { AccessRole, Signature, Stamp, Statement } from '../../core/security/signature.js';
import type { Signer } from '../../core/security/signing.js';
import { isoTime } from '../../core/util/duration.js';
import { RefusedError, UnreachableError } from '../../core/util/errors.js';
import { type LocalConfig, policyWithRemotes } from '../config/remotes.js';
import { grpcCodeOf, NO_ANSWER, UNAVAILABLE } from '../../core/util/grpc.js';
import { Cipher } from './cipher.js';
import { type Endpoint, isListening, unreachable } from './endpoint.js';

/** How long a live worker may take to answer before it is taken to be down. */
export const WORKER_TIMEOUT_MS = 5000;

/** How long an `up` that holds its port may take to answer, as on a machine that is busy with checks. */
const BUSY_TIMEOUT_MS = 30_000;

/** A connection to one pool. The library's parts share it. */
export class Session {
  private constructor(
    readonly client: Client,
    readonly endpoint: Endpoint,
    readonly pool: string,
    readonly local: LocalConfig,
    readonly cipher: Cipher,
    private readonly signer: Signer | undefined,
    /** In whose name requests are made, unless one says otherwise. */
    readonly user: string = currentUser(),
    private readonly onClose?: () => Promise<void>,
  ) {}

  /** The same connection, for another person. */
  actingFor(user: string, signer: Signer | undefined): Session {
    return new Session(this.client, this.endpoint, this.pool, this.local, this.cipher, signer, user);
  }

  static async open(
    endpoint: Endpoint,
    { encryption, ...local }: LocalConfig & Partial<Pick<Config, 'encryption'>>,
    {
      signer,
      onClose,
      connectTimeout = endpoint.embedded && !endpoint.through ? 3000 : 10_000,
    }: { signer?: Signer; onClose?: () => Promise<void>; connectTimeout?: number } = {},
  ): Promise<Session> {
    const cipher = new Cipher(encryption);
    const connect = (timeoutMs: number): Promise<Connection> =>
      Connection.connect({ address: endpoint.address, ...endpoint.security, channelArgs, connectTimeout: timeoutMs });
    const connection = await connect(connectTimeout)
      .catch(async (error: unknown) =>
        endpoint.embedded && !endpoint.through && (await isListening(endpoint))
          ? connect(BUSY_TIMEOUT_MS)
          : Promise.reject(error),
      )
      .catch((error: unknown) => Promise.reject(unreachable(endpoint, error)));
    const client = new Client({
      connection,
      namespace: endpoint.namespace,
      dataConverter: { payloadCodecs: [cipher] },
    });
    return new Session(client, endpoint, local.pool, local, cipher, signer, undefined, onClose);
  }

  /** What this machine's configuration says, which need not be the policy in force. */
  get localPolicy(): Policy | undefined {
    return this.local.holdsPolicy ? this.local.policy : undefined;
  }

  /** The same with each repository's remote, which git and ssh have to be asked for. */
  async policyToApply(): Promise<Policy | undefined> {
    const policy = this.localPolicy;
    return policy && policyWithRemotes({ ...this.local, policy });
  }

  /** Whose key it signs with, if the policy knows it. */
  nameUnder({ access }: Policy): string | undefined {
    return access && ownerOf(access, this.signer?.publicKey);
  }

  /** Undefined if the user has no key. */
  sign(statement: Statement): Signature | undefined {
    return this.signer?.sign({ pool: this.pool, ...statement });
  }

  /** For a message that goes as a signal, which cannot answer. It throws what the worker would only record. */
  async signIfAllowed(statement: Statement, roles?: AccessRole[]): Promise<Signature | undefined> {
    const signature = this.sign(statement);
    const access = (await this.guard(this.policy()))?.policy.access;
    // Only the ledger knows whether a delegation still holds, and the console has just asked it.
    const mandates = signature?.delegation ? [{ key: signature.key, delegation: signature.delegation }] : [];
    const by = access && authorise({ ...access, mandates }, this.pool, statement, signature, roles);
    if (typeof by === 'object') throw new RefusedError(by.code, by.message);
    return signature;
  }

  async close(): Promise<void> {
    await this.client.connection.close();
    await this.onClose?.();
  }

  link(workflowId: string): string | null {
    const { uiUrl, namespace } = this.endpoint;
    return uiUrl === null ? null : workflowLink(uiUrl.replace(/\/$/, ''), namespace, workflowId);
  }

  /** Undefined until a control worker has run for the first time. It needs no worker after that. */
  async policy(): Promise<InForce | undefined> {
    const memo = await this.poolMemo();
    return memo && { version: memo.version, policy: memo.policy, trial: memo.trial };
  }

  async troubles(): Promise<Trouble[]> {
    return (await this.client.withDeadline(Date.now() + 2000, () => this.poolMemo()))?.troubles ?? [];
  }

  async machines(): Promise<string[]> {
    return (await this.poolMemo())?.machines?.map(({ name }) => name) ?? [];
  }

  private async poolMemo(): Promise<PoolMemo | undefined> {
    const described = await orMissing(this.client.workflow.getHandle(orchestratorId(this.pool)).describe());
    return poolMemoOf(described?.memo);
  }

  /** For a query or an update, which only a worker can answer. Undefined if none does in time. */
  async askWorker<T>(ask: () => Promise<T>, timeoutMs = WORKER_TIMEOUT_MS): Promise<T | undefined> {
    try {
      return await this.client.withDeadline(Date.now() + timeoutMs, ask);
    } catch (error) {
      if (NO_ANSWER.has(grpcCodeOf(error) ?? 0)) return undefined;
      throw error;
    }
  }

  noWorker(): UnreachableError {
    return new UnreachableError(
      'no_worker',
      `No control worker of pool ${this.pool} answers. Start one with: yardmaster up`,
    );
  }

  /** Turns a lost connection into the library's own error. */
  async guard<T>(work: Promise<T>): Promise<T> {
    try {
      return await work;
    } catch (error) {
      throw grpcCodeOf(error) === UNAVAILABLE ? unreachable(this.endpoint, error) : error;
    }
  }
}

/** gRPC would wait up to two minutes to try again, long after a tunnel is back and the worker has been given work. */
const channelArgs = { 'grpc.max_reconnect_backoff_ms': 2000 };

export async function orMissing<T>(request: Promise<T>): Promise<T | undefined> {
  try {
    return await request;
  } catch (error) {
    if (error instanceof WorkflowNotFoundError) return undefined;
    throw error;
  }
}

/** The name under which a decision is recorded, unless another is given. */
export function currentUser(): string {
  try {
    return userInfo().username;
  } catch {
    return process.env.USER ?? 'unknown';
  }
}

export const stamp = (): Stamp => ({ nonce: randomUUID(), at: isoTime(Date.now()) });
