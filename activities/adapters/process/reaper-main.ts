import { once } from 'node:events';
import { endTree } from './tree.js';

const owner = process.argv[2];
await once(process.stdin.resume(), 'end');
await endTree({ hasTag: (tag) => tag.startsWith(`${owner}/`) }, 500);
