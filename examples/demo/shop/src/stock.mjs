export function inStock(shelves) {
  var counts = Object.values(shelves);
  var total = 0;
  for (const count of counts) total += count;
  return total;
}
