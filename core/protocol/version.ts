/** The same as in `package.json`, which a test checks. */
export const VERSION: string = '0.3.0';
