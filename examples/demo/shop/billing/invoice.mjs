export function invoiceNumber(year, serial) {
  var padded = String(serial).padStart(5, '0');
  return `${year}-${padded}`;
}
