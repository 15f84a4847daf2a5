import { np } from './price.mjs';

export function netTotal(items) {
  return items.reduce((sum, item) => sum + np(item.gross, 0.2), 0);
}
