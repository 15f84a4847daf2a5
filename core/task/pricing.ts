/** Whether a budget in dollars can stop the agents that it is meant for. */
import type { AgentSettings, ProgramSettings } from '../schemas/config.js';
import type { Policy } from '../schemas/policy.js';
import type { Problem } from '../util/errors.js';
import { entryOf } from '../util/json.js';

export function hasDollarBudget({ limits, types }: Policy): boolean {
  return [limits.budget, limits.daily, ...Object.values(types).map(({ budget }) => budget)].some(
    (cap) => cap?.usd !== undefined,
  );
}

export function modelOf({ model, args }: ProgramSettings): string | undefined {
  return model ?? /(?:^| )(?:-m|--model)[ =](\S+)/.exec(args.join(' '))?.[1];
}

/**
 * Codex never reports dollars. Whether another program does shows only when it runs. The model of an agent that is not
 * among `settings` is unknown, so it passes if the policy has any price.
 */
export function unenforceable(policy: Policy, settings: Record<string, AgentSettings>): Problem | undefined {
  const { prices = {} } = policy;
  for (const [name, { kind }] of hasDollarBudget(policy) ? Object.entries(policy.agents) : []) {
    const agent = entryOf(settings, name);
    const model = agent?.kind === 'codex' ? modelOf(agent) : undefined;
    if (kind !== 'codex' || (agent ? entryOf(prices, model) : Object.keys(prices).length > 0)) continue;
    const price = `prices: { ${model ?? 'MODEL'}: { input: …, cachedInput: …, output: … } }`;
    const fix = `${model === undefined ? `Set agents.${name}.model, and add` : 'Add'} ${price}, in dollars for a million tokens.`;
    return {
      code: 'budget_unenforceable',
      message: `agents.${name}: Codex reports only tokens, so the budget in dollars would never stop it. ${fix} Or give the budget in tokens.`,
    };
  }
  return undefined;
}
