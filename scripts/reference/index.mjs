// `npm run reference` writes docs/reference/ from the built code. test/manual.test.ts fails if that is stale.
import { writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { format, resolveConfig } from 'prettier';
import { api } from './api.mjs';
import { commands } from './commands.mjs';
import { configuration } from './configuration.mjs';
import { errors } from './errors.mjs';
import { library } from './library.mjs';
import { ROOT } from './markdown.mjs';
import { tasks } from './tasks.mjs';

const NOTICE = '<!-- Written by `npm run reference`, from the code and scripts/reference/. Do not edit. -->';

export async function referencePages() {
  const pages = {};
  for (const [name, partsOf] of Object.entries({ api, commands, configuration, errors, library, tasks })) {
    const path = `docs/reference/${name}.md`;
    const options = { ...(await resolveConfig(new URL(path, ROOT))), parser: 'markdown' };
    pages[path] = await format([NOTICE, ...partsOf()].filter(Boolean).join('\n\n'), options);
  }
  return pages;
}

if (process.argv[1] === fileURLToPath(import.meta.url))
  for (const [path, text] of Object.entries(await referencePages())) writeFileSync(new URL(path, ROOT), text);
