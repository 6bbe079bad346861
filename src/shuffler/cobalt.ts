import type { ObservationMetadata } from '../generated/cobalt/cobalt_pb.js';
import type { Plain } from '../support/service.js';
import { dayMs, dayOf } from './format/days.js';
import type { Label } from './format/labels.js';

// All of Cobalt's observations share one topic. The rest of their metadata is their crowd and day.

type Metadata = Plain<ObservationMetadata>;
type Bucket = Omit<Label, 'topic'>;

/** A later day has no name, and is outside every window anyway. */
const lastDayIndex = Date.UTC(9999, 11, 31) / dayMs;

export function toBucket({ customerId, projectId, metricId, dayIndex }: Metadata): Bucket {
  return { crowd: `${customerId}/${projectId}/${metricId}`, day: dayOf(Math.min(dayIndex, lastDayIndex) * dayMs) };
}

export function toMetadata({ crowd, day }: Bucket): Metadata {
  const [customerId = 0, projectId = 0, metricId = 0] = crowd.split('/').map(Number);
  return { customerId, projectId, metricId, dayIndex: Date.parse(day) / dayMs };
}
