import { homedir } from 'node:os';
import { join } from 'node:path';
import type { AgentSettings, ProgramSettings } from '../../../core/schemas/config.js';
import type { Agent } from './agent.js';
import { claudeCode } from './claude-code.js';
import { codex } from './codex.js';
import { commandAgent } from './command.js';
import { httpAgent } from './http.js';
import { opencode } from './opencode.js';
import { type Dialect, programAgent } from './program.js';

export const DIALECTS: Record<ProgramSettings['kind'], Dialect> = { 'claude-code': claudeCode, codex, opencode };

export function createAgent(settings: AgentSettings): Agent {
  switch (settings.kind) {
    case 'command':
      return commandAgent(settings);
    case 'http':
      return httpAgent(settings);
    default:
      return programAgent(DIALECTS[settings.kind], settings);
  }
}

/** The files in which this account's agent programs keep their logins. */
export function credentialFiles(): string[] {
  const folders = Object.values(DIALECTS).flatMap((dialect) => dialect.login(process.env, homedir()));
  return folders.flatMap(({ source, credentials }) => (credentials ? [join(source, credentials)] : []));
}
