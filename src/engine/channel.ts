import { abortError, asWaybillError, type ErrorCode, WaybillError } from '../support/errors.js';
import { movablesOf } from '../support/movables.js';
import type { Call, Caller } from '../support/service.js';
import { onAbort } from '../support/signals.js';
import { MessageBuffer } from './message-buffer.js';
import type { Method } from './services.js';

/**
 * Every message names its call. A stream's reader sends `pull` for each item, which gives
 * backpressure, and `drop` if it leaves early. A plain reply is one `item`, sent unasked.
 */
type Message =
  | [kind: 'call', id: number, name: string, request: unknown, traits: Traits | undefined]
  | [kind: 'abort' | 'pull' | 'drop' | 'end', id: number]
  | [kind: 'item', id: number, value: unknown]
  | [kind: 'fault', id: number, code: ErrorCode, message: string, cause: string | undefined];

interface Traits {
  abortable: boolean;
  streamsRequests: boolean;
  caller: Caller | undefined;
}

interface Reader {
  resolve(result: IteratorResult<unknown>): void;
  reject(error: unknown): void;
}

export interface Port {
  postMessage(messages: unknown, moved: ArrayBuffer[]): void;
  on(event: 'message', listener: (messages: Message[]) => void): unknown;
  ref(): void;
  unref(): void;
}

export function isStream(value: unknown): value is AsyncIterable<unknown> {
  return typeof value === 'object' && value !== null && Symbol.asyncIterator in value;
}

/** One end of calls and streams between two threads. */
export class Channel {
  readonly #port: Port;
  readonly #findMethod: (name: string) => Method;
  /** The two ends count away from zero, so their ids never meet. */
  readonly #idStep: number;
  readonly #readers = new Map<number, Reader>();
  readonly #sources = new Map<number, AsyncIterator<unknown>>();
  readonly #aborts = new Map<number, AbortController>();
  readonly #outgoing = new MessageBuffer<Message>((messages) =>
    this.#port.postMessage(messages, messages.flatMap(parcelOf)),
  );
  readonly #send = this.#outgoing.add;
  #lastId = 0;
  #failure: unknown;

  /** The application's end keeps its process alive only while it waits for something. */
  constructor(port: Port, end: 'application' | 'engine', findMethod: (name: string) => Method) {
    this.#port = port;
    this.#findMethod = findMethod;
    this.#idStep = end === 'application' ? 1 : -1;
    port.on('message', (messages) => {
      for (const message of messages) this.#receive(message);
      if (end === 'application' && this.#readers.size === 0) port.unref();
    });
  }

  async call(name: string, request: unknown, call?: Partial<Call>): Promise<unknown> {
    const { id, unfollow } = this.#start(name, request, call);
    try {
      return (await this.#read(id)).value;
    } catch (error) {
      throw explainAbort(error, call);
    } finally {
      unfollow();
    }
  }

  async *stream(name: string, request: unknown, call?: Partial<Call>): AsyncIterable<unknown> {
    const { id, unfollow } = this.#start(name, request, call);
    try {
      yield* this.#pullAll(id);
    } catch (error) {
      throw explainAbort(error, call);
    } finally {
      unfollow();
    }
  }

  flush(): void {
    this.#outgoing.flush();
  }

  /** The other end has gone: fails every call, now and later. */
  fail(error: unknown): void {
    this.#failure ??= error;
    for (const { reject } of this.#readers.values()) reject(error);
    this.#readers.clear();
  }

  #start(name: string, request: unknown, call: Partial<Call> | undefined) {
    this.#lastId += this.#idStep;
    const id = this.#lastId;
    const streamsRequests = isStream(request);
    if (streamsRequests) this.#sources.set(id, request[Symbol.asyncIterator]());

    const traits =
      call || streamsRequests ? { abortable: !!call?.signal, streamsRequests, caller: call?.caller } : undefined;
    this.#send(['call', id, name, streamsRequests ? undefined : request, traits]);
    const unlisten = onAbort(call?.signal, () => this.#send(['abort', id]));
    const unfollow = () => {
      unlisten();
      if (streamsRequests) void this.#drop(id);
    };
    return { id, unfollow };
  }

  #read(id: number): Promise<IteratorResult<unknown>> {
    if (this.#failure) return Promise.reject(this.#failure);
    if (this.#readers.size === 0) this.#port.ref();
    return new Promise((resolve, reject) => this.#readers.set(id, { resolve, reject }));
  }

  #pullAll(id: number): AsyncIterable<unknown> {
    const ask = (kind: 'pull' | 'drop') => {
      this.#send([kind, id]);
      return this.#read(id);
    };
    return { [Symbol.asyncIterator]: () => ({ next: () => ask('pull'), return: () => ask('drop') }) };
  }

  #receive(message: Message): void {
    const id = message[1];
    switch (message[0]) {
      case 'call':
        void this.#serve(id, message[2], message[3], message[4]);
        break;
      case 'abort':
        this.#aborts.get(id)?.abort();
        break;
      case 'pull':
        void this.#pull(id);
        break;
      case 'drop':
        void this.#drop(id).then(() => this.#send(['end', id]));
        break;
      case 'item':
        this.#takeReader(id)?.resolve({ done: false, value: message[2] });
        break;
      case 'end':
        this.#takeReader(id)?.resolve({ done: true, value: undefined });
        break;
      case 'fault':
        this.#takeReader(id)?.reject(new WaybillError(message[2], message[3], { cause: message[4] }));
        break;
    }
  }

  #takeReader(id: number): Reader | undefined {
    const reader = this.#readers.get(id);
    this.#readers.delete(id);
    return reader;
  }

  async #serve(id: number, name: string, request: unknown, traits: Traits | undefined): Promise<void> {
    if (traits?.abortable) this.#aborts.set(id, new AbortController());
    const call = traits && { caller: traits.caller, signal: this.#aborts.get(id)?.signal };
    try {
      const result = this.#findMethod(name)(traits?.streamsRequests ? this.#pullAll(id) : request, call);
      if (isStream(result)) this.#sources.set(id, result[Symbol.asyncIterator]());
      else this.#finish(['item', id, await result]);
    } catch (error) {
      this.#finish(faultOf(id, error));
    }
  }

  async #pull(id: number): Promise<void> {
    try {
      const next = await this.#sources.get(id)?.next();
      if (next && !next.done) this.#send(['item', id, next.value]);
      else this.#finish(['end', id]);
    } catch (error) {
      this.#finish(faultOf(id, error));
    }
  }

  async #drop(id: number): Promise<void> {
    const source = this.#sources.get(id);
    this.#sources.delete(id);
    this.#aborts.delete(id);
    // Its reader has left, so nobody wants to hear how it ends.
    await source?.return?.().catch(() => {});
  }

  #finish(last: Message): void {
    this.#sources.delete(last[1]);
    this.#aborts.delete(last[1]);
    this.#send(last);
  }
}

/** A parcel of chunks is given away with its request or reply, so it moves across if it is not shared. */
function parcelOf(message: Message): ArrayBuffer[] {
  const { parcel } = ((message[0] === 'call' ? message[3] : message[2]) ?? {}) as { parcel?: object };
  return parcel ? movablesOf(parcel) : [];
}

function faultOf(id: number, error: unknown): Message {
  const { code, message, cause } = asWaybillError(error);
  return ['fault', id, code, message, cause instanceof Error ? cause.stack : undefined];
}

/** A signal's reason doesn't cross threads, so it is put back here. */
function explainAbort(error: unknown, call: Partial<Call> | undefined): unknown {
  return call?.signal?.aborted && asWaybillError(error).code === 'ABORTED' ? abortError(call.signal) : error;
}
