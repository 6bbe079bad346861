import { dirname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Location, S3Settings } from './blobs/stores/store.js';
import type { Target } from './db/connect.js';
import { demand } from './support/errors.js';
import { options } from './support/options.js';
import type { ServerTarget } from './support/server-target.js';
import { z } from './support/zod.js';

export const s3Options = options({
  endpoint: z.url({ protocol: /^https?$/ }),
  region: z.string().min(1),
  credentials: z.object({ accessKeyId: z.string(), secretAccessKey: z.string(), sessionToken: z.string().optional() }),
  forcePathStyle: z.boolean(),
});

/** Where `open` keeps packs. On PostgreSQL there is no default, since no folder is known that every machine sees. */
export function blobLocation(
  target: Target | ServerTarget,
  blobs: string | undefined,
  s3: S3Settings | undefined,
): Location | undefined {
  const [, bucket, prefix = ''] = /^s3:\/\/([^/:@?#]+)(?:\/([^?#]*?)\/*)?$/i.exec(blobs ?? '') ?? [];
  demand(!s3 || bucket !== undefined, "open(): s3 goes with blobs: 's3://bucket/prefix'");
  if (blobs === undefined) {
    if (target.kind !== 'sqlite') return undefined;
    return target.file
      ? { kind: 'folder', path: join(dirname(target.file), 'blobs'), beside: true }
      : { kind: 'memory' };
  }

  demand(target.kind !== 'grpc', 'open(): where blobs are kept is a setting of the server. Drop `blobs`');
  if (bucket !== undefined) return { kind: 's3', bucket, prefix: prefix && `${prefix}/`, ...s3 };
  // A mistyped URL must not become a folder.
  demand(
    blobs.startsWith('file:') || !/^\w\w+:/.test(blobs),
    "open(): blobs is a folder, or 's3://bucket/prefix'. An endpoint and credentials go in the s3 option",
  );
  return { kind: 'folder', path: pathOf(blobs), beside: false };
}

/** The absolute path of a folder that is given as a path or a `file:` URL. */
export function pathOf(folder: string): string {
  let path: string | undefined;
  try {
    path = resolve(folder.startsWith('file:') ? fileURLToPath(folder) : folder);
  } catch {
    // It is refused below, without being repeated.
  }
  demand(
    path?.includes('\0') === false,
    'open(): a folder is a path with no NUL, or a URL such as file:///var/lib/app',
  );
  return path as string;
}
