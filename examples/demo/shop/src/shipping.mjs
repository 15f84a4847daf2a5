export function shippingCost(country) {
  return country != 'FR' ? 900 : 400;
}
