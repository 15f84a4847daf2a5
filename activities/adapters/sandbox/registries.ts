/** The user's settings for package registries and proxies, less their credentials and all that is not an address. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Proxies } from './dial.js';
import { targetOf } from './reach.js';

interface SettingsFile {
  /** Under HOME. */
  path: string;
  /** Names another place for it. */
  variable?: string;
  /** The keys that are copied, and the tables that are copied whole. */
  keys?: RegExp;
  tables?: RegExp;
  /** Where the tool goes if it is told of no registry. */
  hosts?: string[];
}

const NPM = {
  keys: /^((@[^:]+:)?registry|cafile|ca(\[\])?|strict-ssl|always-auth|nodedir|disturl|\w+_mirror)$/,
  hosts: ['registry.npmjs.org', 'registry.yarnpkg.com'],
};
const PIP = { keys: /^((extra-)?index[-_]url|trusted[-_]host|cert)$/, hosts: ['pypi.org', 'files.pythonhosted.org'] };
const FILES: SettingsFile[] = [
  { ...NPM, path: '.npmrc', variable: 'NPM_CONFIG_USERCONFIG' },
  { ...NPM, path: '.config/pnpm/rc' },
  { ...NPM, path: '.yarnrc' },
  {
    ...NPM,
    path: '.yarnrc.yml',
    keys: /^(npmRegistryServer|npmAlwaysAuth|httpsCaFilePath|caFilePath|enableStrictSsl)$/,
  },
  { ...PIP, path: '.config/pip/pip.conf', variable: 'PIP_CONFIG_FILE' },
  { ...PIP, path: '.pip/pip.conf' },
  { path: '.config/uv/uv.toml', keys: /^(url|name|default|explicit|(extra-)?index-url|native-tls)$/ },
  {
    path: '.cargo/config.toml',
    keys: /^(registry|local-registry|directory|index|replace-with|protocol|cainfo)$/,
    hosts: ['index.crates.io', 'static.crates.io'],
  },
  { path: '.cargo/credentials.toml' },
  { path: '.config/go/env', keys: /^GO(PROXY|PRIVATE|NOPROXY|SUMDB|NOSUMDB|INSECURE)$/ },
  { path: '.config/mise/config.toml', tables: /^\[(tools|settings)\b/ },
];
const VARIABLES =
  /^(npm_config_(registry|cafile)|COREPACK_NPM_REGISTRY|YARN_(NPM_)?REGISTRY(_SERVER)?|PIP_((EXTRA_)?INDEX_URL|TRUSTED_HOST|CERT)|UV_((EXTRA_)?INDEX_URL|DEFAULT_INDEX|INDEX|NATIVE_TLS)|GO(PROXY|PRIVATE|NOPROXY|SUMDB|NOSUMDB)|CARGO_(REGISTRIES_\w+_INDEX|HTTP_CAINFO)|(CURL|REQUESTS)_CA_BUNDLE|GIT_SSL_CAINFO)$/i;
/** A line of INI, TOML, YAML or `.yarnrc`: all up to the value, the key within that, and the value. */
const SETTING = /^(\s*"?(\/\/\S+?:\w+|[^\s="]+?)"?(?:\s*=|:(?=\s|$)|\s)\s*)(.*)$/;
const CREDENTIAL_KEY = /(^|:)(_authToken|_auth|_password|npmAuthToken|npmAuthIdent)$/;
const URLS = /(https?:\/\/)(?:([^\s/"']+)@)?([^\s"',|]+)/g;

export class Registries {
  /** By their paths under HOME. */
  readonly files: Record<string, string> = {};
  /** Those of the files that have a credential. */
  readonly secretFiles = new Set<string>();
  readonly env: Record<string, string> = {};
  readonly addresses: string[] = [];
  /** Certificates and the like, which the settings name. */
  readonly paths: string[] = [];
  readonly proxies: Proxies;
  /** The credentials that were left out: where each is, by the variable that would carry it. */
  readonly withheld = new Map<string, string>();
  private readonly withheldValues = new Set<string>();
  private credentialsKept = 0;

  /** A credential is kept only if `given` has it: as the variable that the setting names, or by its value. */
  constructor(
    home: string,
    private readonly given: Readonly<Record<string, string>>,
  ) {
    this.proxies = {
      http: given.http_proxy ?? given.HTTP_PROXY,
      https: given.https_proxy ?? given.HTTPS_PROXY,
      except: given.no_proxy ?? given.NO_PROXY,
      byHost: {},
    };
    for (const [name, value = ''] of Object.entries(process.env)) {
      if (VARIABLES.test(name) && !(name in given)) this.env[name] = this.cleaned(value, name);
    }
    for (const kind of FILES) this.copy(kind, sourceOf(kind, home));
  }

  private copy({ path, keys, tables, hosts = [] }: SettingsFile, file: string): void {
    const [firstAddress, keptBefore] = [this.addresses.length, this.credentialsKept];
    const own = { table: '', keepsNext: false, proxy: '', except: '' };
    const lines = linesOf(file).flatMap((line) => {
      if (/^\s*\[[^=]*$/.test(line) || (path.endsWith('.yml') && line.endsWith(':'))) {
        own.table = line.trim();
        return keys || tables?.test(own.table) ? [line] : [];
      }
      if (tables) return tables.test(own.table) ? [line] : [];
      if (/^\s+["']?https?:|^\s*\]$/.test(line)) return own.keepsNext ? [this.cleaned(line, file)] : [];
      const [, start = '', key = '', value = ''] = SETTING.exec(line) ?? [];
      own.keepsNext = keys?.test(key) ?? false;
      if (key === 'nodedir') this.paths.push(join(unquoted(value), 'include'));
      else if (own.keepsNext && /^["']?\//.test(value)) this.paths.push(unquoted(value));
      if (own.keepsNext) return [start + this.cleaned(value, file)];
      if (/^(https?[-_]?)?proxy$/i.test(key) && /:\d/.test(value)) own.proxy = unquoted(value);
      if (/^no-?proxy$/.test(key)) own.except = unquoted(value);
      // Cargo takes a token from this variable by itself.
      const registry = key === 'token' && /^\[registries\.([\w-]+)]/.exec(own.table)?.[1]?.replaceAll('-', '_');
      if (registry) this.isGiven(`\${CARGO_REGISTRIES_${registry.toUpperCase()}_TOKEN}`, file, '');
      const isKept = CREDENTIAL_KEY.test(key)
        ? this.isGiven(unquoted(value), file, 'NPM_TOKEN')
        : key.endsWith(':username');
      return isKept ? [line] : [];
    });
    if (lines.length > 0) this.files[path] = `${lines.join('\n')}\n`;
    if (this.credentialsKept > keptBefore) this.secretFiles.add(path);
    // One tool's proxy is for that tool's registries.
    const named = this.addresses.slice(firstAddress).flatMap((address) => targetOf(address)?.host ?? []);
    if (own.proxy)
      for (const host of [...hosts, ...named]) this.proxies.byHost[host] = { url: own.proxy, except: own.except };
  }

  private cleaned(value: string, where: string): string {
    return value.replace(URLS, (url, scheme: string, login: string | undefined, rest: string) => {
      this.addresses.push(scheme + rest);
      const isKept = login === undefined || this.isGiven(login.replace(/^.*?:/, ''), where, 'REGISTRY_PASSWORD');
      return isKept ? url : scheme + rest;
    });
  }

  private isGiven(secret: string, where: string, suggested: string): boolean {
    const named = /\$\{(\w+)/.exec(secret)?.[1];
    const isGiven = named ? named in this.given : Object.values(this.given).includes(secret);
    if (isGiven) this.credentialsKept += 1;
    if (isGiven || this.withheldValues.has(secret)) return isGiven;
    this.withheldValues.add(secret);
    let variable = named ?? suggested;
    for (let number = 2; !named && (this.withheld.has(variable) || variable in this.given); number++)
      variable = `${suggested}_${number}`;
    this.withheld.set(variable, where);
    return false;
  }
}

function sourceOf({ path, variable = '' }: SettingsFile, home: string): string {
  const [folder = '', ...rest] = path.split('/');
  const moved = { '.config': process.env.XDG_CONFIG_HOME, '.cargo': process.env.CARGO_HOME }[folder];
  return process.env[variable] || process.env[variable.toLowerCase()] || join(moved || join(home, folder), ...rest);
}

const unquoted = (value: string): string => value.replace(/^(["'])(.*)\1$/, '$2');

function linesOf(file: string): string[] {
  try {
    return new TextDecoder()
      .decode(readFileSync(file))
      .split('\n')
      .map((line) => line.trimEnd());
  } catch {
    return [];
  }
}
