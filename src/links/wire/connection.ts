import { Bell } from '../../support/bell.js';
import { asWaybillError, WaybillError } from '../../support/errors.js';
import type { Input, Output } from '../../support/service.js';
import { Turnstile } from '../../support/turnstile.js';
import { expect, fromPeer, toTrouble } from '../errors.js';
import type { Frame } from '../messages.js';
import { checkBodySize } from './bodies.js';
import { Inbox, type Message, Outbox, sizeOf } from './lanes.js';
import { type Method, type Methods, methods } from './methods.js';

export type Handlers = { [Name in keyof Methods]?: (request: Input<Methods[Name]>) => Output<Methods[Name]> };

/** Nodes link only if theirs are equal. */
export const protocolVersion = 1;

/** How many calls of one side may be unanswered, and how large they may be together. */
const [maxCalls, maxServedBytes] = [128, 128 * 1024 * 1024];

const empty = { body: new Uint8Array(), size: 0 };

/** Calls in both directions over one stream of frames. A failure ends it, and the other side is told why. */
export class Connection {
  handlers: Handlers = {};
  /** A call that has no handler waits for this first. */
  ready: Promise<unknown> | undefined;
  readonly tally = { bytesSent: 0, bytesReceived: 0, bytesSaved: 0 };
  /** On the clock of `performance.now`. */
  heardAt = performance.now();
  /** It has ended with no word from either side. */
  wasCut = false;
  readonly #ended = new AbortController();
  readonly #calls = new Map<number, { method: Method; resolve(reply: never): void; reject(error: unknown): void }>();
  readonly #room = new Turnstile(maxCalls / 2);
  readonly #outbox = new Outbox();
  readonly #inbox = new Inbox();
  readonly #bell = new Bell();
  readonly #serving = { calls: 0, bytes: 0 };
  #lastCall = 0;

  /** Aborts when the connection ends, with why. */
  get signal(): AbortSignal {
    return this.#ended.signal;
  }

  /** Sends no more than this many bytes a second from now on. */
  cap(bandwidth = Infinity): void {
    this.#outbox.bandwidth = bandwidth;
  }

  /** Calls of one method arrive in the order made. */
  call<Name extends keyof Methods>(name: Name, request: Input<Methods[Name]>): Output<Methods[Name]> {
    const method = methods[name];
    const body = method.request.write(request);
    const send = () =>
      new Promise((resolve, reject) => {
        this.signal.throwIfAborted();
        const call = ++this.#lastCall;
        this.#calls.set(call, { method, resolve, reject });
        this.#post({ call, method: name, lane: method.lane, ...body });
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
    for (; !this.signal.aborted; await this.#outbox.pace(this.signal)) {
      const frame = this.#outbox.next();
      if (!frame) await this.#bell.wait();
      else {
        if (frame.method === '' && !frame.more) this.#serving.calls--;
        this.tally.bytesSent += sizeOf(frame);
        yield frame;
      }
    }
    yield { call: 0, method: '', lane: 0, more: false, ...empty, end: toTrouble(this.signal.reason) };
  }

  /** Takes the other side's frames until they end. Never rejects. */
  async listen(frames: AsyncIterable<Frame>): Promise<void> {
    try {
      for await (const frame of frames) if (!this.signal.aborted) this.#receive(frame);
      throw new WaybillError('UNAVAILABLE', 'The other node hung up.');
    } catch (error) {
      this.wasCut = !this.signal.aborted;
      this.end(error);
    }
  }

  #post(message: Message): void {
    this.#outbox.add(message);
    this.#bell.ring();
  }

  #receive(frame: Frame): void {
    this.heardAt = performance.now();
    this.tally.bytesReceived += sizeOf(frame);
    if (frame.end) this.end(fromPeer(frame.end));
    const message = !frame.end && this.#inbox.add(frame);
    if (message) (message.method === '' ? this.#takeReply(message) : this.#serve(message)).catch(this.end);
  }

  async #takeReply(message: Message): Promise<void> {
    const call = this.#calls.get(message.call);
    expect(call !== undefined, 'a reply to a call that was made');
    if (message.failure) call.reject(fromPeer(message.failure, 'NOT_FOUND', 'DAMAGED'));
    else call.resolve(call.method.reply.read(message));
    this.#calls.delete(message.call);
  }

  async #serve(message: Message): Promise<void> {
    const name = message.method as keyof Methods;
    const bytes = Math.max(message.size, message.body.length);
    checkBodySize(bytes);
    this.#serving.bytes += bytes;
    expect(
      ++this.#serving.calls <= maxCalls && this.#serving.bytes <= maxServedBytes,
      `at most ${maxCalls} calls at once, of ${maxServedBytes} bytes`,
    );
    if (this.ready && !Object.hasOwn(this.handlers, name)) await this.ready;
    const handler = Object.hasOwn(this.handlers, name) ? this.handlers[name] : undefined;
    expect(handler !== undefined, 'a call that this side takes now');

    const { request, reply, lane, fallible } = methods[name];
    const answer = await handler(request.read(message)).then(reply.write, (error) =>
      fallible ? { ...empty, failure: toTrouble(error) } : Promise.reject(error),
    );
    this.#serving.bytes -= bytes;
    this.#post({ call: message.call, method: '', lane, ...answer });
  }
}
