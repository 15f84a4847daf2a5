export function np(gross, taxRate) {
  return Math.round(gross / (1 + taxRate));
}
