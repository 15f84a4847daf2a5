/** Where a secret is kept. A setting holds only this, and the value is read where it is used. */
export interface Reference {
  source: 'env' | 'file';
  name: string;
}

/** Reads `env:NAME` or `file:PATH`. Anything else, a `file://` URL included, is a literal. */
export function readReference(setting: string): Reference | undefined {
  if (setting.startsWith('env:')) return { source: 'env', name: setting.slice(4) };
  return /^file:(?!\/\/)/.test(setting) ? { source: 'file', name: setting.slice(5) } : undefined;
}
