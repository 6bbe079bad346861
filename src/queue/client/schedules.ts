import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { Duration } from '../../support/duration.js';
import { checkKey } from '../../support/names.js';
import { check, duration, keyText, oneOf, options, positiveDuration, present } from '../../support/options.js';
import { decodePayload, encodePayload } from '../../support/payload.js';
import { z } from '../../support/zod.js';
import type { ScheduleMessage, SetScheduleRequest } from '../messages.js';
import { missedChoices } from '../states.js';
import { type RunOptions, readAddOptions, runShape } from './add-options.js';
import { toDate } from './records.js';
import { parsePayload } from './schema.js';

type Missed = (typeof missedChoices)[number];

export interface ScheduleOptions<Input = unknown> extends RunOptions {
  /** Five fields, or six with seconds first. Give this or `every`. */
  cron?: string;
  /** An IANA name, for `cron`. Default UTC. */
  timezone?: string;
  every?: Duration;
  /** Each job's payload. Default null. */
  data?: Input;
  /** For the ticks that passed while no Waybill was open: one job, one each up to 100, or none. Default `'once'`. */
  missed?: Missed;
  /** False skips a tick while the last one's job has not ended. Default true. */
  overlap?: boolean;
  /** Delays each job by a random time up to this. */
  jitter?: Duration;
  /** A job that has not started within this long is dead. */
  startBy?: Duration;
}

export interface ScheduleRecord<Input = unknown> {
  name: string;
  cron?: string;
  timezone?: string;
  /** In milliseconds, like `jitter`. */
  every?: number;
  data: Input;
  missed: Missed;
  overlap: boolean;
  jitter: number;
  /** Undefined once it has no tick left. */
  nextAt?: Date;
  lastJobId?: string;
}

const scheduleOptions = options({
  cron: keyText,
  timezone: keyText,
  every: positiveDuration,
  data: z.unknown(),
  missed: oneOf(missedChoices),
  overlap: z.boolean(),
  jitter: duration,
  startBy: positiveDuration,
  ...runShape,
});

export async function readSchedule(
  name: unknown,
  given: unknown,
  schema: StandardSchemaV1 | undefined,
): Promise<Omit<SetScheduleRequest, 'queue'>> {
  const checked = check(scheduleOptions, given, 'schedule()');
  const { cron, timezone, every, data = null, missed, overlap, jitter, ...run } = checked;
  const payload = encodePayload(data, 'The payload');
  if (schema) await parsePayload(schema, payload, 'The payload');
  return {
    name: checkKey('schedule name', name),
    timing: present({
      cron,
      timezone,
      everyMs: every,
      missed,
      noOverlap: overlap === false || undefined,
      jitterMs: jitter,
    }),
    job: { ...payload, ...readAddOptions(run, 'schedule()') },
  };
}

export function toScheduleRecord<Input>({
  name,
  timing,
  job,
  nextAt,
  lastJobId,
}: ScheduleMessage): ScheduleRecord<Input> {
  const { cron, timezone = cron && 'UTC', everyMs, missed = 'once', noOverlap, jitterMs = 0 } = timing ?? {};
  return {
    name,
    cron,
    timezone,
    every: everyMs,
    data: decodePayload(job ?? {}) as Input,
    missed: missed as Missed,
    overlap: !noOverlap,
    jitter: jitterMs,
    nextAt: toDate(nextAt),
    lastJobId,
  };
}
