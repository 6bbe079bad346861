import { type FileHandle, open } from 'node:fs/promises';
import { type Readable, Stream } from 'node:stream';
import { demand, WaybillError } from '../../support/errors.js';
import { readFully } from '../../support/files.js';
import { quote } from '../../support/names.js';
import { fileError } from '../errors.js';
import { isHash } from '../names.js';

/** Content to store: a file, bytes, a stream, a web Blob, or a blob that is stored already. */
export type Source =
  | { path: string | URL }
  | Uint8Array
  | AsyncIterable<Uint8Array | string>
  | { stream(): AsyncIterable<Uint8Array> }
  | { id: string };

export interface Reader {
  /** Its source may keep it waiting for any length of time. */
  readonly stalls?: boolean;
  /** If it is known. For a file, that is once it has been read from. */
  readonly size?: number;
  /** Fills all of `into` unless the source ends first, and gives the number of bytes. */
  fill(into: Uint8Array): Promise<number>;
  close(): void;
}

/** A stream that has been read would be stored as an empty file. */
const taken = new WeakSet<object>();

/** Gives a stored blob's id, or else a reader. */
export function readSource(source: unknown, where: string): string | Reader {
  if (source instanceof Uint8Array) return readPieces([source][Symbol.iterator](), source.length);
  if (typeof source === 'object' && source !== null) {
    // A file stream has a `path` too.
    if (Symbol.asyncIterator in source) return readStream(source as AsyncIterable<unknown>);
    const { id, path, stream, size } = source as Record<string, unknown>;
    if (isHash(id)) return id;
    if (typeof path === 'string' || path instanceof URL) return readFile(path);
    if (typeof stream === 'function')
      return readStream(stream.call(source), typeof size === 'number' ? size : undefined);
  }
  const hint = typeof source === 'string' ? ' For a file write { path }, and for text Buffer.from(text).' : '';
  throw new WaybillError(
    'INVALID_ARGUMENT',
    `${where} takes { path }, bytes, a stream or a blob, not ${quote(source)}.${hint}`,
  );
}

function readFile(path: string | URL): Reader {
  let opening: Promise<FileHandle> | undefined;
  const reader = {
    size: undefined as number | undefined,
    async fill(into: Uint8Array) {
      try {
        opening ??= open(path);
        const file = await opening;
        const filled = await readFully(file, into);
        if (filled === into.length) reader.size ??= (await file.stat()).size || undefined;
        return filled;
      } catch (error) {
        throw fileError(`read ${path}`, error);
      }
    },
    close: () => void opening?.then((file) => file.close()).catch(() => {}),
  };
  return reader;
}

function readStream(stream: AsyncIterable<unknown>, size?: number): Reader {
  demand(
    !taken.has(stream) && !(stream as Readable).readableEnded,
    'A stream can be read only once, and this one has been. Make another, or give { path }',
  );
  taken.add(stream);
  // It may fail before its turn comes. Reading it then throws that error.
  if (stream instanceof Stream) stream.on('error', () => {});
  const reader = readPieces(stream[Symbol.asyncIterator](), size);
  return {
    ...reader,
    stalls: true,
    close() {
      reader.close();
      (stream as { destroy?(): void }).destroy?.();
    },
  };
}

function readPieces(pieces: Iterator<unknown> | AsyncIterator<unknown>, size: number | undefined): Reader {
  let rest: Uint8Array = new Uint8Array();
  return {
    size,
    async fill(into) {
      let filled = 0;
      try {
        while (filled < into.length) {
          if (rest.length === 0) {
            const pending = pieces.next();
            const { done, value } = 'then' in pending ? await pending : pending;
            if (done) break;
            rest = toBytes(value);
          }
          const part = rest.subarray(0, into.length - filled);
          into.set(part, filled);
          filled += part.length;
          rest = rest.subarray(part.length);
        }
      } catch (error) {
        throw fileError('read the stream', error);
      }
      return filled;
    },
    close: () => void Promise.resolve(pieces.return?.()).catch(() => {}),
  };
}

function toBytes(piece: unknown): Uint8Array {
  if (piece instanceof Uint8Array) return piece;
  if (typeof piece === 'string') return Buffer.from(piece);
  throw new WaybillError('INVALID_ARGUMENT', `A stream must give bytes or text, not ${quote(piece)}.`);
}
