import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { hostname } from 'node:os';

/** Every process that Yardmaster starts has this variable, and its descendants inherit it. */
export const TAG_VARIABLE = 'YARDMASTER_PROCESS';

export interface ProcessInfo {
  pid: number;
  parent: number;
  /** The session on Linux, the process group elsewhere. */
  session: number;
  /** With the pid, this names one process even after the pid has been given out again. */
  started: string;
  tag: string | undefined;
}

const HAS_PROC = existsSync('/proc/self/stat');
const KERNEL_THREAD = 0x20_0000;

/** Live processes only: a zombie has ended. */
export function listProcesses(): ProcessInfo[] {
  if (!HAS_PROC) return fromPs();
  return readdirSync('/proc').flatMap((name) => (/^\d+$/.test(name) ? (fromProc(Number(name)) ?? []) : []));
}

export function describeProcess(pid: number): ProcessInfo | undefined {
  return HAS_PROC ? fromProc(pid) : fromPs().find((info) => info.pid === pid);
}

/** Names a process in a file that another process, perhaps on another host, will read. */
export interface Holder {
  host: string;
  pid: number;
  started: string | undefined;
}

export function holderOf(pid: number): Holder {
  return { host: hostname(), pid, started: describeProcess(pid)?.started };
}

/** Another host's processes cannot be seen from here, as when containers share a volume, so they count as alive. */
export function hasEnded({ host, pid, started }: Holder): boolean {
  return host === hostname() && (started === undefined || describeProcess(pid)?.started !== started);
}

export function readHolder<T extends Holder = Holder>(file: string): T | undefined {
  try {
    return JSON.parse(readFileSync(file, 'utf8'));
  } catch {
    return undefined;
  }
}

function fromProc(pid: number): ProcessInfo | undefined {
  const stat = readProc(pid, 'stat');
  // The program's name comes in brackets and may itself hold brackets and spaces.
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  const [state, parent, , session, , , flags] = fields;
  if (stat === '' || state === 'Z' || state === 'X' || Number(flags) & KERNEL_THREAD) return undefined;
  const tag = new RegExp(`(?:^|\0)${TAG_VARIABLE}=([^\0]*)`).exec(readProc(pid, 'environ'))?.[1];
  return { pid, parent: Number(parent), session: Number(session), started: fields[19] ?? '', tag };
}

function readProc(pid: number, file: string): string {
  try {
    return readFileSync(`/proc/${pid}/${file}`, 'latin1');
  } catch {
    // It has just ended, or it is another user's.
    return '';
  }
}

function fromPs(): ProcessInfo[] {
  const options = ['-ax', '-E', '-ww', '-o', 'pid=,ppid=,pgid=,stat=,lstart=,command='];
  const table = execFileSync('ps', options, { encoding: 'utf8', maxBuffer: 2 ** 28 });
  return table.split('\n').flatMap((line) => {
    const [pid, parent, session, state, ...rest] = line.trim().split(/\s+/);
    if (!state || state.startsWith('Z')) return [];
    const tag = rest.find((word) => word.startsWith(`${TAG_VARIABLE}=`))?.slice(TAG_VARIABLE.length + 1);
    return [
      { pid: Number(pid), parent: Number(parent), session: Number(session), started: rest.slice(0, 5).join(), tag },
    ];
  });
}
