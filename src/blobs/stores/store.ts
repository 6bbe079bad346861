/** Where packs are kept. A pack is written once, and never changed. */
export interface Store {
  /** For messages. */
  readonly label: string;
  /** True if reading is cheap enough to do just as a check. */
  readonly near: boolean;
  /** Resolves once the whole of it is durable. */
  put(name: string, parts: Uint8Array[]): Promise<void>;
  /** Fills `into` from `start` on, as far as there are bytes, and gives their number. A missing pack has none. */
  read(name: string, start: number, into: Uint8Array): Promise<number>;
  /** Undefined if it is missing. */
  size(name: string): Promise<number | undefined>;
  /** It may be missing already. */
  delete(name: string): Promise<void>;
  close?(): void;
}

export interface S3Settings {
  /** For a store other than Amazon's. Default `$AWS_ENDPOINT_URL`. */
  endpoint?: string;
  region?: string;
  /** By default they are found as the AWS SDK finds them. */
  credentials?: { accessKeyId: string; secretAccessKey: string; sessionToken?: string };
  /** Default true if there is an endpoint. */
  forcePathStyle?: boolean;
}

/** Plain data, so that it can cross to the engine's thread. `beside` is for the folder that comes with a SQLite file. */
export type Location =
  | { kind: 'folder'; path: string; beside: boolean }
  | ({ kind: 's3'; bucket: string; prefix: string } & S3Settings)
  | { kind: 'memory' };

export const isBeside = (location: Location | undefined) => location?.kind === 'folder' && location.beside;

/** Loads only the code that `location` needs. */
export async function openStore(location: Location): Promise<Store> {
  if (location.kind === 's3') return (await import('./s3.js')).openS3(location);
  if (location.kind === 'folder') return (await import('./folder.js')).folderStore(location.path);
  return (await import('./memory.js')).memoryStore();
}
