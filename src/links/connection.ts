import type { DescMethod } from '@bufbuild/protobuf';
import zstd from 'zstd-napi/binding.js';
import { Peer } from '../generated/waybill/peer/peer_pb.js';
import { Bell } from '../support/bell.js';
import { limitEncodedItems } from '../support/count-items.js';
import { asWaybillError, type ErrorCode, messageOf, WaybillError } from '../support/errors.js';
import type { Input, Output } from '../support/service.js';
import { Turnstile } from '../support/turnstile.js';
import { type Codec, loadCodecs } from '../support/wire.js';
import { expect, toTrouble } from './errors.js';
import type { Frame } from './messages.js';

type Methods = typeof Peer.method;
export type Handlers = { [Name in keyof Methods]?: (request: Input<Methods[Name]>) => Output<Methods[Name]> };

/** Nodes link only if theirs are equal. */
export const protocolVersion = 1;

const maxBodyBytes = 8 * 1024 * 1024;
/** How many calls of one side may be unanswered. */
const maxCalls = 64;
const compressAboveBytes = 512;
/** The codes that a peer's last word keeps. Any other would say something about this node that isn't so. */
const sharedCodes: string[] = [
  'CLOCK_SKEW',
  'LINK_REFUSED',
  'INVALID_ARGUMENT',
  'INVALID_PAYLOAD',
  'TOO_LARGE',
  'PERMISSION_DENIED',
] satisfies ErrorCode[];

const codecOf = loadCodecs(Peer.methods);
const [compressor, decompressor] = [new zstd.CCtx(), new zstd.DCtx()];

/** Calls in both directions over one stream of frames. Any failure ends it, and the other side is told why. */
export class Connection {
  handlers: Handlers = {};
  bytesSent = 0;
  bytesReceived = 0;
  /** On the clock of `performance.now`. */
  heardAt = performance.now();
  readonly #ended = new AbortController();
  readonly #calls = new Map<
    number,
    { codec: Codec; method: DescMethod; resolve(reply: never): void; reject(error: unknown): void }
  >();
  readonly #room = new Turnstile(maxCalls / 2);
  readonly #outbox: Frame[] = [];
  readonly #bell = new Bell();
  #lastCall = 0;
  #serving = 0;

  /** Aborts when the connection ends, with why. */
  get signal(): AbortSignal {
    return this.#ended.signal;
  }

  call<Name extends keyof Methods>(name: Name, request: Input<Methods[Name]>): Output<Methods[Name]> {
    const method = Peer.method[name];
    const codec = codecOf(method);
    const send = () =>
      new Promise((resolve, reject) => {
        this.signal.throwIfAborted();
        const call = ++this.#lastCall;
        this.#calls.set(call, { codec, method, resolve, reject });
        this.#post({ call, method: name, ...pack(codec.requestSerialize(request)) });
      });
    return this.#room.pass(send) as Output<Methods[Name]>;
  }

  readonly end = (reason: unknown): void => {
    if (this.signal.aborted) return;
    this.#ended.abort(asWaybillError(reason));
    for (const { reject } of this.#calls.values()) reject(this.signal.reason);
    this.#bell.ring();
  };

  /** The frames to send. The last says why the connection has ended. */
  async *frames(): AsyncIterable<Frame> {
    while (!this.signal.aborted) {
      const frame = this.#outbox.shift();
      if (!frame) await this.#bell.wait();
      else {
        if (frame.method === '') this.#serving--;
        this.bytesSent += sizeOf(frame);
        yield frame;
      }
    }
    yield { call: 0, method: '', body: new Uint8Array(), size: 0, end: toTrouble(this.signal.reason) };
  }

  /** Takes the other side's frames until they end. Never rejects. */
  async listen(frames: AsyncIterable<Frame>): Promise<void> {
    try {
      for await (const frame of frames) if (!this.signal.aborted) this.#receive(frame);
      this.end(new WaybillError('UNAVAILABLE', 'The other node hung up.'));
    } catch (error) {
      this.end(error);
    }
  }

  #post(frame: Frame): void {
    this.#outbox.push(frame);
    this.#bell.ring();
  }

  #receive(frame: Frame): void {
    this.heardAt = performance.now();
    this.bytesReceived += sizeOf(frame);
    const { end } = frame;
    if (end) {
      const code = sharedCodes.includes(end.code) ? (end.code as ErrorCode) : 'UNAVAILABLE';
      const said =
        end.code === 'CLOSED'
          ? 'The other node has closed the link.'
          : end.message.slice(0, 1000).replace(/\p{Cc}/gu, ' ');
      this.end(new WaybillError(code, said));
    } else (frame.method === '' ? this.#takeReply(frame) : this.#serve(frame)).catch(this.end);
  }

  async #takeReply(frame: Frame): Promise<void> {
    const call = this.#calls.get(frame.call);
    expect(call !== undefined, 'a reply to a call that was made');
    call.resolve(unpack(frame, call.method.output, call.codec.responseDeserialize));
    this.#calls.delete(frame.call);
  }

  async #serve(frame: Frame): Promise<void> {
    const name = frame.method as keyof Methods;
    const handler = Object.hasOwn(this.handlers, name) ? this.handlers[name] : undefined;
    expect(handler !== undefined, 'a call that this side takes now');
    expect(++this.#serving <= maxCalls, `at most ${maxCalls} calls at once`);
    const method = Peer.method[name];
    const codec = codecOf(method);
    const reply = await handler(unpack(frame, method.input, codec.requestDeserialize));
    this.#post({ call: frame.call, method: '', ...pack(codec.responseSerialize(reply)) });
  }
}

/** With what gRPC and HTTP/2 add. */
function sizeOf({ body, method }: Frame): number {
  return body.length + method.length + 24;
}

/** Each body is a copy that owns its memory, since a pooled one would drag its slab across threads. */
function pack(plain: Buffer): Pick<Frame, 'body' | 'size'> {
  if (plain.length <= compressAboveBytes) return { body: new Uint8Array(plain), size: 0 };
  const room = Buffer.allocUnsafe(zstd.compressBound(plain.length));
  return { body: new Uint8Array(room.subarray(0, compressor.compress(room, plain, 1))), size: plain.length };
}

function unpack({ body, size }: Frame, message: DescMethod['input'], decode: (bytes: Buffer) => object): never {
  if (Math.max(size, body.length) > maxBodyBytes) {
    throw new WaybillError('TOO_LARGE', `A link's message may have ${maxBodyBytes} bytes.`);
  }
  try {
    const plain = size > 0 ? Buffer.allocUnsafe(size) : Buffer.from(body);
    expect(size === 0 || decompressor.decompress(plain, body) === size, 'as many bytes as it says');
    limitEncodedItems(message, plain);
    return decode(plain) as never;
  } catch (error) {
    if (error instanceof WaybillError) throw error;
    throw new WaybillError('INVALID_ARGUMENT', `A link's message is malformed: ${messageOf(error)}.`);
  }
}
