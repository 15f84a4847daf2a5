import assert from 'node:assert/strict';
import { invoiceNumber } from './billing/invoice.mjs';
import { netTotal } from './src/cart.mjs';
import { findBySku } from './src/search.mjs';
import { shippingCost } from './src/shipping.mjs';
import { inStock } from './src/stock.mjs';

assert.equal(netTotal([{ gross: 1200 }, { gross: 600 }]), 1500);
assert.equal(inStock({ front: 2, back: 5 }), 7);
assert.equal(findBySku([{ sku: 'a' }, { sku: 'b' }], 'b').sku, 'b');
assert.equal(shippingCost('FR'), 400);
assert.equal(invoiceNumber(2030, 42), '2030-00042');
