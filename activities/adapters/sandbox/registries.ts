/** The user's settings for package registries and proxies, less their credentials and all that is not an address. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Proxies } from './dial.js';

interface SettingsFile {
  /** Under HOME. */
  path: string;
  /** Names another place for it. */
  variable?: string;
  /** The keys that are copied. */
  keys: RegExp;
}

const PIP_KEYS = /^((extra-)?index[-_]url|trusted[-_]host|cert)$/;
const FILES: SettingsFile[] = [
  {
    path: '.npmrc',
    variable: 'NPM_CONFIG_USERCONFIG',
    keys: /^((@[^:]+:)?registry|cafile|ca(\[\])?|strict-ssl|always-auth|nodedir|disturl|\w+_mirror)$/,
  },
  { path: '.yarnrc', keys: /^((@[^:]+:)?registry|cafile|strict-ssl)$/ },
  { path: '.yarnrc.yml', keys: /^(npmRegistryServer|npmAlwaysAuth|httpsCaFilePath|caFilePath|enableStrictSsl)$/ },
  { path: '.config/pip/pip.conf', variable: 'PIP_CONFIG_FILE', keys: PIP_KEYS },
  { path: '.pip/pip.conf', keys: PIP_KEYS },
  { path: '.config/uv/uv.toml', keys: /^(url|name|default|explicit|(extra-)?index-url|native-tls)$/ },
  { path: '.cargo/config.toml', keys: /^(registry|index|replace-with|protocol|cainfo)$/ },
  { path: '.config/go/env', keys: /^GO(PROXY|PRIVATE|NOPROXY|SUMDB|NOSUMDB|INSECURE)$/ },
];
const VARIABLES =
  /^(npm_config_(registry|cafile)|COREPACK_NPM_REGISTRY|YARN_(NPM_)?REGISTRY(_SERVER)?|PIP_((EXTRA_)?INDEX_URL|TRUSTED_HOST|CERT)|UV_((EXTRA_)?INDEX_URL|DEFAULT_INDEX|INDEX|NATIVE_TLS)|GO(PROXY|PRIVATE|NOPROXY|SUMDB|NOSUMDB)|CARGO_(REGISTRIES_\w+_INDEX|HTTP_CAINFO)|(CURL|REQUESTS)_CA_BUNDLE|GIT_SSL_CAINFO)$/i;
const CREDENTIAL_KEY = /(^|:)(_authToken|_auth|_password|npmAuthToken|npmAuthIdent)$/;
const URLS = /(https?:\/\/)(?:([^\s/"']+)@)?([^\s"',|]+)/g;

export interface Registries {
  /** By their paths under HOME. */
  files: Record<string, string>;
  env: Record<string, string>;
  addresses: string[];
  /** Certificates and the like, which the settings name. */
  paths: string[];
  proxies: Proxies;
  /** The credentials that were left out: where each is, and the variable that would carry it. */
  withheld: { where: string; variable: string }[];
}

/** A credential is kept only if `env` has it: as the variable that the setting names, or by its value. */
export function registriesOf(home: string, env: Readonly<Record<string, string>>): Registries {
  const proxies = {
    http: env.http_proxy ?? env.HTTP_PROXY,
    https: env.https_proxy ?? env.HTTPS_PROXY,
    except: env.no_proxy ?? env.NO_PROXY,
  };
  const found: Registries = { files: {}, env: {}, addresses: [], paths: [], proxies, withheld: [] };
  const isGiven = (secret: string, where: string, variable: string): boolean => {
    const named = /\$\{(\w+)/.exec(secret)?.[1];
    const given = named ? named in env : Object.values(env).includes(secret);
    if (!given) found.withheld.push({ where, variable: named ?? variable });
    return given;
  };
  const cleaned = (value: string, where: string, variable: string): string => {
    if (/^["']?\//.test(value)) found.paths.push(unquoted(value));
    return value.replace(URLS, (url, scheme: string, login: string | undefined, rest: string) => {
      found.addresses.push(scheme + rest);
      return login === undefined || isGiven(login.replace(/^.*?:/, ''), where, variable) ? url : scheme + rest;
    });
  };

  for (const [name, value = ''] of Object.entries(process.env)) {
    if (VARIABLES.test(name) && !(name in env)) found.env[name] = cleaned(value, name, name);
  }
  for (const { path, variable, keys } of FILES) {
    const file = (variable && (process.env[variable] ?? process.env[variable.toLowerCase()])) || join(home, path);
    let keepsNext = false;
    const lines = linesOf(file).flatMap((line) => {
      const [, start = '', key = '', value = ''] =
        /^(\s*"?(\/\/\S+?:\w+|[^\s="]+?)"?(?:\s*=|:(?=\s|$)|\s)\s*)(.*)$/.exec(line) ?? [];
      const isHeading = /^\s*\[[^=]*$/.test(line) || (path.endsWith('.yml') && line.endsWith(':'));
      const isContinued = /^\s+["']?https?:/.test(line) || /^\s*\]$/.test(line);
      if (isContinued) return keepsNext ? [cleaned(line, file, 'REGISTRY_PASSWORD')] : [];
      keepsNext = keys.test(key);
      if (isHeading) return [line];
      if (/^(https?[-_]?)?proxy$/i.test(key) && /:\d/.test(value)) {
        proxies.http ??= unquoted(value);
        proxies.https ??= unquoted(value);
      }
      if (keepsNext) return [start + cleaned(value, file, 'REGISTRY_PASSWORD')];
      const isKept = CREDENTIAL_KEY.test(key) ? isGiven(unquoted(value), file, 'NPM_TOKEN') : key.endsWith(':username');
      return isKept ? [line] : [];
    });
    if (lines.length > 0) found.files[path] = `${lines.join('\n')}\n`;
  }
  return found;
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
