import type { AgentSettings } from '../../../core/schemas/config.js';
import type { Agent } from './agent.js';
import { claudeCode } from './claude-code.js';
import { codex } from './codex.js';
import { commandAgent } from './command.js';
import { httpAgent } from './http.js';
import { opencode } from './opencode.js';
import { programAgent } from './program.js';

export function createAgent(settings: AgentSettings): Agent {
  switch (settings.kind) {
    case 'command':
      return commandAgent(settings);
    case 'http':
      return httpAgent(settings);
    case 'claude-code':
      return programAgent(claudeCode, settings);
    case 'codex':
      return programAgent(codex, settings);
    case 'opencode':
      return programAgent(opencode, settings);
  }
}
