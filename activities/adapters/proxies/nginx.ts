/** A main configuration that keeps everything under the prefix, so that any user can run it. */
export function nginxMain(http: string): string {
  const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((name) => `${name}_temp_path ${name};`);
  return ['daemon off;', 'pid nginx.pid;', 'events {}', 'http {', 'access_log off;', ...temporary, http, '}', ''].join(
    '\n',
  );
}
