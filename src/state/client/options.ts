import type { PendingFiles } from '../../blobs/client/pending-files.js';
import type { Source } from '../../blobs/client/source.js';
import { type Fence, fence } from '../../placement/client/fence.js';
import type { Duration } from '../../support/duration.js';
import { limits } from '../../support/limits.js';
import { check, options, positiveDuration } from '../../support/options.js';
import { encodePayload } from '../../support/payload.js';
import { z } from '../../support/zod.js';
import type { KeyWrite } from '../messages.js';

export interface FenceOptions {
  /** An assignment or a lead. If it is stale, nothing is written. */
  fence?: Fence;
}

export interface EntryOptions {
  /** It is deleted after this long, on every node. */
  ttl?: Duration;
  /** By name. They stay for as long as this value does. */
  files?: Record<string, Source>;
}

export interface NewEntry<Value = unknown> extends EntryOptions {
  key: string;
  value: Value;
}

const entryShape = { ttl: positiveDuration, files: z.unknown() };

export const fenceOptions = options({ fence });
export const putOptions = options({ ...entryShape, fence });
const newEntry = options({ key: z.unknown(), value: z.unknown(), ...entryShape });

export function toWrite(key: string, value: unknown, what: string): KeyWrite {
  const { json, bytes } = encodePayload(value, what, limits.maxValueBytes);
  return json === undefined ? { key, bytes } : { key, json };
}

export function applyOptions(
  write: KeyWrite,
  { ttl, files }: z.output<typeof putOptions>,
  pendingFiles: PendingFiles,
  where: string,
): void {
  if (ttl !== undefined) write.ttlMs = ttl;
  if (files !== undefined) write.files = pendingFiles.add(files, where);
}

/** Most items have just a key and a value, and checking for more takes as long as storing one. */
export function readItem(item: unknown, index: number): z.output<typeof newEntry> {
  const plain =
    typeof item === 'object' && item !== null && 'key' in item && 'value' in item && Object.keys(item).length === 2;
  return plain ? item : check(newEntry, item, `putMany(), item ${index}`);
}
