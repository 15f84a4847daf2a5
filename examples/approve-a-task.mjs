import { connect } from 'yardmaster';

const yard = await connect();
const task = await yard.submit({ repo: 'shop', prompt: 'Fix the redirect loop on /login' });

const gate = await task.waitForGate();
console.log(gate.reason, await task.diff());
await task.approve({ digest: gate.digest });

const { status, result } = await task.result();
console.log(status, result);
await yard.close();
