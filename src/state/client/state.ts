import { type BlobFiles, toBlobFiles } from '../../blobs/client/file.js';
import { PendingFiles } from '../../blobs/client/pending-files.js';
import { abortError, demand, WaybillError } from '../../support/errors.js';
import { limits } from '../../support/limits.js';
import { quote } from '../../support/names.js';
import { check, signalOption } from '../../support/options.js';
import { checkSize, decodePayload, weightOf } from '../../support/payload.js';
import { checkExpression, checkStateKey } from '../keys.js';
import type { EntryMessage } from '../messages.js';
import { formatStamp } from '../stamps.js';
import type { Courier } from './courier.js';
import {
  applyOptions,
  type EntryOptions,
  type FenceOptions,
  fenceOptions,
  type NewEntry,
  putOptions,
  readItem,
  toWrite,
} from './options.js';
import type { Session } from './session.js';
import { Watch } from './watch.js';

export interface Entry<Value = unknown> {
  key: string;
  value: Value;
  /** Of two writes to a key, the one whose stamp sorts last wins. It ends in the id of the node that wrote it. */
  stamp: string;
  files: BlobFiles;
  expiresAt?: Date;
}

export type Change<Value = unknown> =
  ({ type: 'put' } & Entry<Value>) | { type: 'delete'; key: string; value: undefined; stamp: string };

/** Keys and values that converge across linked nodes. Of two writes to a key, the later wins. */
export class State {
  readonly #session: Session;
  readonly #courier: Courier;
  readonly #prefix: string;

  /** @internal */
  constructor(session: Session, courier: Courier, prefix = '') {
    this.#session = session;
    this.#courier = courier;
    this.#prefix = prefix;
  }

  /** The same calls, with keys that are relative to `prefix`. The key `''` is then the prefix itself. */
  scope(prefix: string): State {
    return new State(this.#session, this.#courier, this.#key(prefix));
  }

  /** `value` is JSON or a Uint8Array. */
  put(key: string, value: unknown, options?: EntryOptions & FenceOptions): Promise<void> {
    return this.#session.gate.pass(() => {
      const write = toWrite(this.#key(key), value, 'The value');
      if (options === undefined) return this.#courier.write([write], undefined);
      const [given, pendingFiles] = [check(putOptions, options, 'put()'), new PendingFiles()];
      applyOptions(write, given, pendingFiles, 'put()');
      return pendingFiles.send(this.#session, () => this.#courier.write([write], given.fence));
    });
  }

  /** Stores all of the entries here or none. Other nodes may get them one by one. */
  putMany(entries: readonly NewEntry[], options?: FenceOptions): Promise<void> {
    return this.#session.gate.pass(async () => {
      const { fence } = check(fenceOptions, options ?? {}, 'putMany()');
      demand(Array.isArray(entries), `putMany() takes an array of { key, value }, not ${quote(entries)}`);
      if (entries.length > limits.maxJobsPerAdd) {
        throw new WaybillError(
          'TOO_LARGE',
          `putMany() takes up to ${limits.maxJobsPerAdd} entries. Put them in several calls.`,
        );
      }

      const pendingFiles = new PendingFiles();
      let weight = 0;
      const writes = Array.from(entries, (entry, index) => {
        const item = readItem(entry, index);
        const write = toWrite(this.#key(item.key), item.value, `The value of item ${index}`);
        applyOptions(write, item, pendingFiles, 'putMany()');
        weight += weightOf(write) + write.key.length;
        checkSize(weight, 'The total of one putMany()', limits.maxBytesPerAdd);
        return write;
      });
      await pendingFiles.send(this.#session, () => this.#courier.write(writes, fence));
    });
  }

  get<Value = unknown>(key: string): Promise<Value | undefined> {
    return this.#session.gate.pass(async () => decodePayload((await this.#courier.get(this.#key(key))) ?? {}) as Value);
  }

  /** Like `get`, but with the entry's stamp and files. */
  entry<Value = unknown>(key: string): Promise<Entry<Value> | undefined> {
    return this.#session.gate.pass(async () => {
      const entry = await this.#courier.get(this.#key(key));
      return entry && this.#show<Value>(entry);
    });
  }

  delete(key: string, options?: FenceOptions): Promise<void> {
    return this.#session.gate.pass(() =>
      this.#courier.write([{ key: this.#key(key) }], options && check(fenceOptions, options, 'delete()').fence),
    );
  }

  /** Deletes each matching key that this node holds, and gives their number. */
  deleteMatching(expression: string, options?: FenceOptions): Promise<number> {
    return this.#session.gate.pass(async () => {
      const request = {
        expression: this.#expression(expression),
        ...check(fenceOptions, options ?? {}, 'deleteMatching()'),
      };
      return (await this.#courier.inTurn(() => this.#session.state.deleteMatching(request))).deleted;
    });
  }

  /** In the bytewise order of their keys. */
  async *list<Value = unknown>(expression = '**', options?: { signal?: AbortSignal }): AsyncIterable<Entry<Value>> {
    const { signal } = check(signalOption, options ?? {}, 'list()');
    const request = { expression: this.#expression(expression), afterKey: '' };
    for (let more = true; more;) {
      if (signal?.aborted) throw abortError(signal);
      const page = await this.#session.gate.pass(() => this.#session.state.list(request, signal && { signal }));
      for (const entry of page.entries) yield this.#show(entry);
      [request.afterKey, more] = [page.entries.at(-1)?.key ?? '', page.more];
    }
  }

  /** The present values, and then every change. A reader that falls behind gets just the latest change of each key. */
  watch<Value = unknown>(expression = '**', options?: { signal?: AbortSignal }): Watch<Change<Value>> {
    const { signal } = check(signalOption, options ?? {}, 'watch()');
    return new Watch(this.#session, this.#expression(expression), signal, (message): Change<Value> => {
      const entry = this.#show<Value>(message);
      const { key, value, stamp } = entry;
      return value === undefined ? { type: 'delete', key, value: undefined, stamp } : { type: 'put', ...entry };
    });
  }

  #join(relative: unknown): unknown {
    if (!this.#prefix || typeof relative !== 'string') return relative;
    return relative === '' ? this.#prefix : `${this.#prefix}/${relative}`;
  }

  #key(relative: unknown): string {
    return checkStateKey(this.#join(relative));
  }

  #expression(relative: unknown): string {
    return checkExpression(this.#join(relative));
  }

  #show<Value>(message: EntryMessage): Entry<Value> {
    const { key, expiresAt, files } = message;
    const entry: Entry<Value> = {
      key: this.#prefix ? key.slice(this.#prefix.length + 1) : key,
      value: decodePayload(message) as Value,
      stamp: formatStamp(message),
      files: toBlobFiles(this.#session.files, files),
    };
    return expiresAt === undefined ? entry : { ...entry, expiresAt: new Date(expiresAt) };
  }
}
