/** The machine's settings for the console, and for logs and traces. */
import { z } from 'zod';
import { object, text } from './common.js';
import { notFromVault } from './protection.js';

export const USUAL_CONSOLE_PORT = 8240;

export interface ConsoleSettings {
  /** The address to listen on. */
  host: string;
  /** Where people reach it, if that is not on loopback. Requests for any other host are refused. */
  url?: string;
  /** Paths of PEM files. */
  tls?: { cert: string; key: string };
}

export interface TelemetrySettings {
  logs: 'text' | 'json';
  /** An OTLP/HTTP endpoint. Without it, the usual `OTEL_EXPORTER_OTLP_*` variables count. */
  traces?: { url: string; headers: Record<string, string> };
}

export const isLoopback = (host: string): boolean => /^(localhost|127(\.\d{1,3}){3}|\[?::1\]?)$/.test(host);

const httpUrl = z.url({ protocol: /^https?$/, error: 'must be an http or https URL' });

export const consoleSettings: z.ZodType<ConsoleSettings> = object({
  host: text.default('127.0.0.1'),
  url: httpUrl
    .refine((url) => /^https?:\/\/[^/?#@]+\/?$/.test(url), 'must have no path, as in https://yard.example.com')
    .optional(),
  tls: object({ cert: text, key: text }).optional(),
})
  .refine(({ host, url }) => isLoopback(host) || url !== undefined, {
    path: ['host'],
    error: 'is not loopback, so console.url has to say by which name people reach it',
  })
  .prefault({});

export const telemetry: z.ZodType<TelemetrySettings> = object({
  logs: z.enum(['text', 'json']).default('text'),
  traces: object({
    url: httpUrl,
    headers: z.record(z.string().regex(/^[\w-]+$/, 'is not a valid header name'), notFromVault).default({}),
  }).optional(),
}).prefault({});
