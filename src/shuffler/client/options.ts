import type { Duration } from '../../support/duration.js';
import { checkName } from '../../support/names.js';
import { clientTls, type Pem } from '../../support/network.js';
import { check, duration, options, positiveDuration, present, readAs } from '../../support/options.js';
import { z } from '../../support/zod.js';
import { checkDestination } from '../destination.js';
import { dayMs, readDay } from '../format/days.js';
import { type Randomize, readRandomize } from '../format/values.js';
import type { AnalyzerSettings, DaysRequest, DestinationMessage, ShufflerSettings } from '../messages.js';
import { checkAnalyzerSettings, checkShufflerSettings } from '../settings.js';

export interface ConnectionOptions {
  token?: string;
  /** The authority that signed the other side's certificate, and our own if it asks for one. */
  tls?: { ca?: Pem; cert?: Pem; key?: Pem };
  /** Allows no TLS beyond loopback. */
  insecure?: boolean;
  /** For each request. Default 30 s. */
  timeout?: Duration;
}

export interface Destination extends ConnectionOptions {
  /** `grpcs://` for a Waybill analyzer or a further shuffler, or `https://` for an endpoint of your own. */
  url: string | URL;
  /** It is a Cobalt analyzer. The topic then takes Cobalt's reports, and no others. */
  cobalt?: boolean;
}

/** `null` returns a setting to its default. */
type Resettable<Settings> = { [Name in keyof Settings]?: Settings[Name] | null };

export type ShufflerConfig = Resettable<{
  to: Destination;
  /** The fewest reports that a bucket is released with. Default 500. */
  threshold: number;
  /** How often buckets are released. 0 is each second. Default 24 h. */
  every: Duration;
  /** How long after the end of its UTC day of arrival a report without a crowd is destroyed. Default 4 d. */
  disposeAfter: Duration;
  /** Default 1,000. */
  batchSize: number;
  batchPause: Duration;
  bucketPause: Duration;
  /** How long a release is tried for. Default 7 d, and at most 30. */
  giveUpAfter: Duration;
  /** How far back a report's day may be. Default 7 d, and at most 30. */
  window: Duration;
  /** The most reports that the topic holds. Default 10,000,000, or 1,000,000 if it is public. */
  capacity: number;
  /** The chance that a report is acknowledged and thrown away. */
  dropProbability: number;
  /** Raises each bucket's threshold by a secret number from 0 to this. */
  noise: number;
  /** Takes reports without a token. */
  public: boolean;
  /** The web pages that may send, such as `https://app.example`, or `*`. */
  origins: string[];
  /** Lets this node be the topic's analyzer too, which protects nobody. Without `to`, releases go to that analyzer. */
  development: boolean;
}>;

export type AnalyzerConfig = Resettable<{
  /** The randomized response that the topic's senders use. */
  randomize: Randomize;
  /** The chance that a privacy level does not hold. Default 1e-6. */
  delta: number;
  /** How long reports that arrive from now on are kept singly. Counts stay. At least 60 d, and by default for good. */
  keep: Duration;
  /** Lets this node be the topic's shuffler too, which protects nobody. */
  development: boolean;
}>;

export interface RotateOptions {
  /** How much longer the earlier keys work. Default 30 d. */
  overlap?: Duration;
}

/** The first and last UTC day, each as `2030-01-31` or a Date. */
export interface Days {
  from?: string | Date;
  to?: string | Date;
}

const connection = { token: z.string().trim(), tls: clientTls, insecure: z.boolean(), timeout: positiveDuration };
const destination = options({ url: z.unknown(), ...connection, cobalt: z.boolean() });

function toDestination(given: z.output<typeof destination>): DestinationMessage {
  const { url, token, tls, timeout, cobalt = false, insecure = false } = given;
  const optional = { token, tlsCa: tls?.ca, tlsCert: tls?.cert, tlsKey: tls?.key, timeoutMs: timeout };
  return {
    url: typeof url === 'string' || url instanceof URL ? String(url) : '',
    cobalt,
    insecure,
    ...present(optional),
  };
}

/** Each role's options, which its config file has too. */
export const configShapes = {
  shuffler: {
    to: destination.transform(toDestination),
    ...{ every: duration, disposeAfter: duration, giveUpAfter: duration, window: duration },
    ...{ batchPause: duration, bucketPause: duration },
    ...{ threshold: z.number(), batchSize: z.number(), capacity: z.number(), noise: z.number() },
    dropProbability: z.number(),
    public: z.boolean(),
    origins: z.array(z.string()).transform((items) => ({ items })),
    development: z.boolean(),
  },
  analyzer: {
    randomize: options({ values: z.unknown(), epsilon: z.unknown() }).transform((given) => readRandomize(given).text),
    delta: z.number(),
    keep: duration,
    development: z.boolean(),
  },
};

function readChange<Settings>(role: keyof typeof configShapes, topic: unknown, config: unknown) {
  const shape: Record<string, z.ZodType> = configShapes[role];
  const nullable = Object.entries(shape).map(([name, schema]) => [name, schema.nullable()]);
  const given = Object.entries(check(options(Object.fromEntries(nullable)), config ?? {}, `${role}.configure()`));
  const fields = given.map(([name, value]) => [shape[name] === duration ? `${name}Ms` : name, value] as const);
  return {
    topic: checkName('topic', topic),
    set: Object.fromEntries(fields.filter(([, value]) => value !== null)) as Settings,
    reset: fields.filter(([, value]) => value === null).map(([name]) => name),
  };
}

export function readShufflerConfig(topic: unknown, config: unknown) {
  const change = readChange<ShufflerSettings>('shuffler', topic, config);
  checkShufflerSettings(change.set);
  return change;
}

export function readAnalyzerConfig(topic: unknown, config: unknown) {
  const change = readChange<AnalyzerSettings>('analyzer', topic, config);
  checkAnalyzerSettings(change.set);
  return change;
}

export function readOutbox(url: unknown, given: unknown): DestinationMessage {
  const to = toDestination({ ...check(options(connection), given ?? {}, 'outbox()'), url });
  checkDestination(to);
  return to;
}

export function readRotation(given: unknown): { overlapMs: number } {
  return { overlapMs: check(options({ overlap: duration }), given ?? {}, 'rotateKey()').overlap ?? 30 * dayMs };
}

export function readDays(topic: unknown, given: unknown, where: string): DaysRequest {
  const day = readAs("a Date, or a day such as '2030-01-31'", readDay);
  return { topic: checkName('topic', topic), ...check(options({ from: day, to: day }), given ?? {}, where) };
}
