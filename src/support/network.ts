import { readFileSync } from 'node:fs';
import { isIPv4 } from 'node:net';
import { messageOf, WaybillError } from './errors.js';
import { options } from './options.js';
import { z } from './zod.js';

export interface Address {
  /** An IPv6 address is in brackets. */
  host: string;
  port: number;
}

/** Reads `host:port`, or undefined if it is not that. */
export function parseAddress(text: string, defaultPort?: number): Address | undefined {
  const [, host, port = defaultPort] = /^([\w.-]+|\[[\da-f:.]+\])(?::(\d{1,5}))?$/i.exec(text) ?? [];
  return host && Number(port) <= 65_535 ? { host, port: Number(port) } : undefined;
}

export function formatAddress({ host, port }: Address): string {
  return `${host}:${port}`;
}

export function isLoopback({ host }: Address): boolean {
  return host.toLowerCase() === 'localhost' || host === '[::1]' || (isIPv4(host) && host.startsWith('127.'));
}

/** PEM text, or the path of a file that holds it. */
export type Pem = string | Uint8Array;

export const pem = z.union([z.string(), z.instanceof(Uint8Array)]).transform((given) => {
  if (typeof given !== 'string') return Buffer.from(given).toString();
  if (given.includes('-----BEGIN')) return given;
  try {
    return readFileSync(given, 'utf8');
  } catch (error) {
    // A mangled key may have been given in place of a path, so only a short value is repeated.
    const why = given.length < 200 ? messageOf(error) : 'it is neither PEM text nor a path';
    throw new WaybillError('INVALID_ARGUMENT', `Can't read a TLS file: ${why}.`);
  }
});

export const clientTls = options({ ca: pem, cert: pem, key: pem }).refine(
  ({ cert, key }) => !cert === !key,
  'give both cert and key',
);
