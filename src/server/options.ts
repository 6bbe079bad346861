import type { Logger } from 'pino';
import type { Duration } from '../support/duration.js';
import { WaybillError } from '../support/errors.js';
import { checkName } from '../support/names.js';
import { type Address, formatAddress, isLoopback, type Pem, parseAddress, pem } from '../support/network.js';
import { check, options, positiveDuration, readAs, wholeNumber } from '../support/options.js';
import { z } from '../support/zod.js';
import { type CobaltOptions, type ReportOptions, reportSettings, resolveReports } from './reports/options.js';

export interface ServeOptions {
  /** `host:port`, or false for none. Port 0 picks a free one. Default `127.0.0.1:7420`. */
  grpc?: string | false;
  /** Default `127.0.0.1:7421`. */
  http?: string | false;
  /** For every port. With `ca`, a client must also show a certificate that it signed. */
  tls?: { cert: Pem; key: Pem; ca?: Pem };
  /** Allows listening beyond loopback without TLS, where tokens and jobs can be read on the wire. */
  insecure?: boolean;
  /** Serves one queue in the antri protocol, whose clients send no token. */
  antri?: { listen?: string; queue: string; taskTimeout?: Duration };
  /** Limits on the shuffler's intake, and ports of its own. */
  reports?: ReportOptions;
  /** Takes reports in Cobalt's protocol, whose clients send no token. */
  cobalt?: CobaltOptions;
  /** Serves the dashboard at `/dashboard/` on the HTTP port. Default true. */
  dashboard?: boolean;
  /** Where the admin token is kept. By default in the data folder, or for PostgreSQL in the user's state folder. */
  tokenFile?: string;
  /** How long a client gets to send its request. Default 30 s. */
  requestTimeout?: Duration;
  /** The most calls that one token may have under way. Default 10,000. */
  maxCalls?: number;
  /** A pino logger. By default nothing is logged but faults, to stderr. */
  logger?: Logger;
}

const readAddress = (value: unknown) =>
  typeof value === 'number' || typeof value === 'string'
    ? parseAddress(String(value).replace(/^:?(\d+)$/, '127.0.0.1:$1'))
    : undefined;

const address = readAs("an address such as '127.0.0.1:7420'", readAddress);
const addressOrOff = readAs(
  "an address such as '127.0.0.1:7420', or false",
  (value) => value !== false && readAddress(value),
);

/** The settings that a file can hold. */
export const serveSettings = {
  grpc: addressOrOff,
  http: addressOrOff,
  tls: options({ cert: pem, key: pem, ca: pem }).refine(({ cert, key }) => cert && key, 'needs both cert and key'),
  insecure: z.boolean(),
  antri: options({ listen: address, queue: z.string(), taskTimeout: positiveDuration }),
  ...reportSettings(address),
  dashboard: z.boolean(),
  tokenFile: z.string(),
  requestTimeout: positiveDuration,
  maxCalls: wholeNumber(1, 1_000_000),
};

const serveOptions = options({ ...serveSettings, logger: z.custom<Logger>() });

export type Settings = ReturnType<typeof resolveServe>;

/** Checks what `serve` was given, and fills in the defaults. */
export function resolveServe(given: unknown) {
  const {
    grpc = { host: '127.0.0.1', port: 7420 },
    http = { host: '127.0.0.1', port: 7421 },
    requestTimeout: requestTimeoutMs = 30_000,
    maxCalls = 10_000,
    antri,
    tls,
    insecure,
    ...rest
  } = check(serveOptions, given ?? {}, 'serve()');

  const { reports, cobalt } = resolveReports(rest);
  for (const listener of [grpc, http, reports.listen, reports.grpc, cobalt?.listen]) {
    if (!listener || isLoopback(listener) || tls || insecure) continue;
    throw exposed(
      listener,
      'tokens and jobs would cross the network unencrypted. Give tls, or else insecure (--insecure)',
    );
  }
  if (antri?.listen && !isLoopback(antri.listen) && !tls?.ca) {
    throw exposed(antri.listen, "antri's clients send no token. Require client certificates, with tls.ca");
  }

  return {
    ...rest,
    dashboard: rest.dashboard ?? true,
    grpc,
    http,
    reports,
    cobalt,
    requestTimeoutMs,
    maxCalls,
    tls: tls as { cert: string; key: string; ca?: string } | undefined,
    antri: antri && {
      listen: antri.listen ?? { host: '127.0.0.1', port: 15_026 },
      queue: checkName('queue', antri.queue),
      taskTimeoutMs: antri.taskTimeout ?? 30_000,
    },
  };
}

function exposed(listener: Address, why: string): WaybillError {
  return new WaybillError('INVALID_ARGUMENT', `serve(): refusing to listen on ${formatAddress(listener)}: ${why}.`);
}
