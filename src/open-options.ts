import { resolve } from 'node:path';
import { blobLocation, pathOf, s3Options } from './blob-location.js';
import type { S3Settings } from './blobs/stores/store.js';
import type { Target } from './db/connect.js';
import { kindOf, usesThread } from './engine/config.js';
import type { ReplicationOptions } from './links/client/options.js';
import { roles } from './links/roles.js';
import type { Clock } from './support/clock.js';
import type { Duration } from './support/duration.js';
import { WaybillError } from './support/errors.js';
import { limits } from './support/limits.js';
import { clientTls, type Pem } from './support/network.js';
import { callback, check, duration, oneOf, options, size, wholeNumber } from './support/options.js';
import type { ServerTarget } from './support/server-target.js';
import { serverTarget } from './support/server-target.js';
import { z } from './support/zod.js';

export interface OpenOptions {
  /** Create the folder or schema if it holds no data yet. Default true. */
  create?: boolean;
  /** Hears of trouble in the background, such as a lost database. By default it goes to stderr. */
  onError?: (error: WaybillError) => void;
  /** False runs the engine in the calling thread, for bundlers and serverless hosts. Default true. */
  thread?: boolean;
  /** Create and upgrade tables as needed. Default true. */
  migrate?: boolean;
  /** Where files are kept: `s3://bucket/prefix`, or a folder that every process sees. Default: in a SQLite folder. */
  blobs?: string;
  s3?: S3Settings;
  /** The PostgreSQL schema that holds Waybill's tables. Default `waybill`. */
  schema?: string;
  /** The most PostgreSQL connections for transactions. Two more serve heartbeats and wake-ups. Default 10. */
  poolSize?: number;
  /** How long after its last heartbeat this process loses its jobs, keys and leads. Default 10 s. */
  lease?: Duration;
  /** How long the event loop may stay blocked before this process gives up its jobs. Default 5 min. */
  maxBlocked?: Duration;
  /** How long a call waits for a database that is locked or can't be reached. Default 15 s. */
  busyTimeout?: Duration;
  replication?: ReplicationOptions;
  /** For a server. Default `$WAYBILL_TOKEN`. */
  token?: string;
  /** For `grpcs://`: the authority that signed the server's certificate, and our own if it asks for one. */
  tls?: { ca?: Pem; cert?: Pem; key?: Pem };
  /** Allows `grpc://` to another host, which sends the token unencrypted. */
  insecure?: boolean;
  /** Replaces the database's clock, for tests. It implies `thread: false`. */
  clock?: Clock;
  /** Replaces Math.random in backoff, for tests. It implies `thread: false`. */
  random?: () => number;
}

const between = (minMs: number, maxMs: number, range: string) =>
  duration.refine((ms) => ms === undefined || (ms >= minMs && ms <= maxMs), `expected ${range}`);

export const replicationOptions = options({
  digestInterval: between(10, 86_400_000, 'from 10 ms to a day'),
  bucket: between(10, 86_400_000, 'from 10 ms to a day'),
  maxClockSkew: between(1000, 86_400_000, 'from a second to a day'),
  role: oneOf(roles),
  quota: size,
});

const openOptions = options({
  create: z.boolean(),
  onError: callback<(error: WaybillError) => void>(),
  thread: z.boolean(),
  migrate: z.boolean(),
  blobs: z.string().trim().min(1),
  s3: s3Options,
  replication: replicationOptions,
  schema: z.string().regex(/^[a-z_][a-z0-9_]{0,62}$/, 'expected up to 63 lower-case letters, digits and underscores'),
  poolSize: wholeNumber(1, 1000),
  lease: between(limits.minLeaseMs, limits.maxLeaseMs, 'from 200 ms to a day'),
  maxBlocked: duration,
  busyTimeout: between(1, 86_400_000, 'from 1 ms to a day'),
  token: z.string(),
  tls: clientTls,
  insecure: z.boolean(),
  clock: z.custom<Clock>(isClock, 'expected an object with now() and after()'),
  random: callback<() => number>(),
});

function isClock(value: unknown): boolean {
  const { now, after } = (value ?? {}) as Partial<Clock>;
  return typeof now === 'function' && typeof after === 'function';
}

/** Checks what `open` was given, and fills in the defaults. */
export function resolveOpen(url: unknown, given: unknown) {
  const {
    create = true,
    migrate = true,
    schema = 'waybill',
    poolSize = 10,
    lease: leaseMs = 10_000,
    maxBlocked: maxBlockedMs = 300_000,
    busyTimeout: busyTimeoutMs = 15_000,
    token = process.env.WAYBILL_TOKEN,
    blobs = (url === undefined && /^postgres/i.test(process.env.WAYBILL_URL ?? '') && process.env.WAYBILL_BLOBS) ||
      undefined,
    s3,
    replication: { digestInterval = 5000, bucket = 60_000, maxClockSkew = 60_000, role = 'normal', quota } = {},
    tls,
    insecure,
    onError,
    clock,
    random,
  } = check(openOptions, given ?? {}, 'open()');
  const thread = usesThread(given ?? {});
  if (thread && (clock || random)) throw invalid("a clock or random can't cross to the engine's thread. Drop `thread`");

  const place = placeOf(url);
  const kind = kindOf(place);
  const target: Target | ServerTarget =
    kind === 'grpc'
      ? serverTarget(place, { token, tls, insecure })
      : kind === 'postgres'
        ? { kind: 'postgres', url: checkUrl(place), schema, create, poolSize, stallTimeoutMs: Math.ceil(leaseMs / 2) }
        : { kind: 'sqlite', file: fileOf(place), create, threads: thread };

  const replication = {
    digestIntervalMs: digestInterval,
    bucketMs: bucket,
    maxSkewMs: maxClockSkew,
    role: roles.indexOf(role),
    quotaBytes: quota,
  };
  return {
    engine: { target, blobs: blobLocation(target, blobs, s3), threads: thread, replication, migrate, busyTimeoutMs },
    presence: { leaseMs, maxBlockedMs, patienceMs: busyTimeoutMs },
    onError,
    clock,
    random,
  };
}

function placeOf(url: unknown): string {
  if (url instanceof URL) return url.href;
  if (typeof url === 'string' && url.trim() !== '') return url;
  if (url !== undefined) throw invalid('the first argument must be a folder or a URL. Options come second');
  if (process.env.WAYBILL_URL) return process.env.WAYBILL_URL;
  if (process.env.NODE_ENV !== 'production') return 'waybill-data';
  throw invalid(
    'with NODE_ENV=production Waybill does not guess a folder, since a container would throw it away. ' +
      'Pass a folder or a URL, or set WAYBILL_URL',
  );
}

function fileOf(place: string): string | undefined {
  return place === ':memory:' ? undefined : resolve(folderOf(place), 'waybill.db');
}

/** A mistyped URL must not become a folder. It isn't repeated in the error, since it may hold a password. */
function folderOf(place: string): string {
  const likeUrl = /:\/\/|^(postgres|postgresql|sqlite|:memory):|^\S+:\S*@|\bpassword=/i.test(place);
  if (place.startsWith('file:') || !likeUrl) return pathOf(place);
  throw invalid(
    'this is not a kind of URL that Waybill knows. Pass a folder, :memory:, or a URL that starts with postgres://, grpc:// or grpcs://',
  );
}

function checkUrl(url: string): string {
  // A URL for a Unix socket may have a user and no host.
  if (URL.canParse(url.replace('@/', '@localhost/'))) return url;
  throw invalid('the PostgreSQL URL is malformed. Percent-encode any of / # ? @ in its password');
}

function invalid(problem: string): WaybillError {
  return new WaybillError('INVALID_ARGUMENT', `open(): ${problem}.`);
}
