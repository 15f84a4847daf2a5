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

/** The model of each Codex agent, or null if its settings name none. */
export type CodexModels = Record<string, string | null>;

export function codexModels(settings: Record<string, AgentSettings>, names = Object.keys(settings)): CodexModels {
  const models = names.flatMap((name) => {
    const agent = entryOf(settings, name);
    return agent?.kind === 'codex' ? [[name, modelOf(agent) ?? null] as const] : [];
  });
  return Object.fromEntries(models);
}

/**
 * Codex never reports dollars. Whether another program does shows only when it runs. `reported` is what other machines
 * have said. An agent whose machine has never been up passes if the policy has any price.
 */
export function unenforceable(
  policy: Policy,
  settings: Record<string, AgentSettings>,
  reported: CodexModels = {},
): Problem | undefined {
  const { prices = {} } = policy;
  const models = { ...reported, ...codexModels(settings) };
  for (const [name, { kind }] of hasDollarBudget(policy) ? Object.entries(policy.agents) : []) {
    const model = entryOf(models, name) ?? undefined;
    const isPriced = Object.hasOwn(models, name) ? entryOf(prices, model) : Object.keys(prices).length > 0;
    if (kind !== 'codex' || isPriced) continue;
    const price = `prices: { ${model ?? 'MODEL'}: { input: …, cachedInput: …, output: … } }`;
    const fix = `${model === undefined ? `Set agents.${name}.model, and add` : 'Add'} ${price}, in dollars for a million tokens.`;
    return {
      code: 'budget_unenforceable',
      message: `agents.${name}: Codex reports only tokens, so the budget in dollars would never stop it. ${fix} Or give the budget in tokens.`,
    };
  }
  return undefined;
}
