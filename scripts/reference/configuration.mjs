import { z } from 'zod';
import { configSchema } from '../../dist/core/schemas/config.js';
import { policyKeys } from '../../dist/core/schemas/policy.js';
import { code, codes, meanings, mustAgree, table } from './markdown.mjs';

/** Each key of a schema, with all the forms that it has there. Keys beneath one for which `stops` holds are left out. */
export function keysOf(schema, stops = () => false) {
  const keys = new Map();
  const walk = (node, path) => {
    for (const form of node.oneOf ?? node.anyOf ?? []) walk(form, path);
    for (const [name, inner] of Object.entries(node.properties ?? {})) {
      const key = path ? `${path}.${name}` : name;
      keys.set(key, [...(keys.get(key) ?? []), inner]);
      if (!stops(key)) walk(inner, key);
    }
    if (typeof node.additionalProperties === 'object') walk(node.additionalProperties, `${path}.NAME`);
    if (node.items) walk(node.items, path);
  };
  walk(z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any' }), '');
  return keys;
}

export function valuesOf(forms) {
  const values = [...new Set(forms.flatMap((form) => form.enum ?? form.const ?? []))];
  return values.length > 1 ? ` One of ${codes(values)}.` : '';
}

function defaultOf(key, forms, filled) {
  const given = new Set(forms.map((form) => JSON.stringify(form.default)));
  const value =
    given.size === 1 ? (forms[0].default ?? key.split('.').reduce((at, name) => at?.[name], filled)) : undefined;
  const isEmpty = value === undefined || value === '' || (typeof value === 'object' && !value.length);
  return isEmpty ? '' : code(Array.isArray(value) ? `[${value.join(', ')}]` : value);
}

export function configuration() {
  const { introduction, sections } = meanings('configuration');
  const described = Object.assign({}, ...Object.values(sections).map(({ keys }) => keys));
  const keys = keysOf(configSchema, (key) => key in described);
  const leaves = [...keys.keys()].filter((key) => ![...keys.keys()].some((other) => other.startsWith(`${key}.`)));
  mustAgree('configuration', leaves, Object.keys(described));

  const policy = keysOf(policyKeys);
  const filled = policyKeys.parse({ agents: {} });
  const rowOf = ([key, meaning]) => [
    code(key),
    defaultOf(key, keys.get(key), filled),
    policy.has(key) || key.startsWith('elsewhere') ? 'policy' : 'machine',
    `${meaning}${valuesOf(keys.get(key))}`,
  ];
  return [
    '# Configuration',
    introduction,
    ...Object.entries(sections).flatMap(([title, { about, keys: own }]) => [
      `## ${title}`,
      about,
      table(['Key', 'Default', 'Of the', 'Meaning'], Object.entries(own).map(rowOf)),
    ]),
  ];
}
