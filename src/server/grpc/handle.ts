import { on, once } from 'node:events';
import type { DescMessage } from '@bufbuild/protobuf';
import { Metadata, type Server, type ServerDuplexStream } from '@grpc/grpc-js';
import { isStream } from '../../engine/channel.js';
import { limitEncodedItems } from '../../support/count-items.js';
import { messageOf, WaybillError } from '../../support/errors.js';
import { batchLimits } from '../../support/limits.js';
import { untilAborted } from '../../support/signals.js';
import { asItIs, type Codec, codeTrailer } from '../../support/wire.js';
import type { FrontDesk } from '../front-desk.js';
import { statuses } from '../statuses.js';
import type { Visit } from '../visit.js';
import { countRequestBytes, limitRequestSize, widenWindow } from './inbound.js';

export type Stream = ServerDuplexStream<Buffer, Buffer>;

export interface Route {
  input: DescMessage;
  codec: Codec;
  maxRequestBytes: number | ((metadata: Metadata) => number);
  streamsRequests?: boolean;
  admit(metadata: Metadata, call: Pick<Stream, 'getPeer'>): Visit | Promise<Visit>;
  /** Gives one reply, or a stream of them. */
  run(request: never, visit: Visit, stream: Stream): unknown;
}

/** What comes before each message. */
const framingBytes = 5;

export const authorizationOf = (metadata: Metadata) => metadata.get('authorization')[0]?.toString();

/**
 * Serves one method. On the wire every kind of call is a two-way stream, and taking it as one lets us
 * check the token before reading the request, and tell a malformed request from a fault of our own.
 */
export function addRoute(server: Server, desk: FrontDesk, requestTimeoutMs: number, route: Route): void {
  const { codec, admit, run } = route;

  async function handle(stream: Stream): Promise<void> {
    const visit = await admit(stream.metadata, stream);
    // This event comes when the stream closes, for whatever reason.
    if (stream.cancelled) return visit.end(desk.visits.hungUp);
    stream.once('cancelled', () => visit.end(desk.visits.hungUp));

    const { call } = stream as unknown as { call: unknown };
    const maxBytes = maxBytesOf(route, stream.metadata);
    limitRequestSize(call, maxBytes);
    if (maxBytes > batchLimits.bytes) widenWindow(call);
    countRequestBytes(call, (length) => visit.hold(length));
    const request = route.streamsRequests ? readAll(stream, visit) : await readOne(stream, visit);
    const result = await run(request as never, visit, stream);
    if (isStream(result)) {
      for await (const reply of result) {
        if (!stream.write(codec.responseSerialize(reply as object)))
          await untilAborted(once(stream, 'drain'), visit.signal);
      }
      visit.signal.throwIfAborted();
    } else {
      stream.write(codec.responseSerialize(result as object));
    }
    stream.end();
  }

  async function readOne(stream: Stream, visit: Visit): Promise<object> {
    const bytes = await readRequest(stream, requestTimeoutMs);
    // It may have been compressed.
    visit.hold(Math.max(0, bytes.length - visit.bytes));
    await visit.confirm?.();
    return decode(route, bytes);
  }

  async function* readAll(stream: Stream, visit: Visit): AsyncIterable<object> {
    // The stream's own iterator would destroy it when the call fails, before its status has left.
    for await (const [bytes] of on(stream, 'data', { close: ['end', 'cancelled'], highWaterMark: 1 })) {
      await visit.confirm?.();
      visit.release(framingBytes + bytes.length);
      yield decode(route, bytes);
    }
  }

  function fail(stream: Stream, thrown: unknown): void {
    const { code, message } = describeFailure(desk, thrown);
    const metadata = new Metadata();
    metadata.set(codeTrailer, code);
    stream.emit('error', { code: statuses[code][0], message, metadata });
  }

  const handler = (stream: Stream) => void handle(stream).catch((error) => fail(stream, error));
  server.register(codec.path, handler, asItIs, asItIs, 'bidi');
}

export function maxBytesOf({ maxRequestBytes }: Route, metadata: Metadata): number {
  return typeof maxRequestBytes === 'number' ? maxRequestBytes : maxRequestBytes(metadata);
}

export function describeFailure(desk: FrontDesk, thrown: unknown) {
  const { code, message } = desk.explain(thrown);
  return { code, message: message.slice(0, 2000).toWellFormed() };
}

function readRequest(stream: Stream, timeoutMs: number): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const giveUp = () => {
      clearTimeout(timer);
      reject(new WaybillError('TIMEOUT', `No request arrived within ${timeoutMs} ms. Send it without pausing.`));
    };
    const timer = setTimeout(giveUp, timeoutMs);
    stream.once('cancelled', giveUp).once('data', (bytes: Buffer) => {
      clearTimeout(timer);
      stream.off('cancelled', giveUp);
      resolve(bytes);
    });
  });
}

export function decode({ input, codec }: Route, bytes: Buffer): object {
  try {
    limitEncodedItems(input, bytes);
    return codec.requestDeserialize(bytes);
  } catch (error) {
    if (error instanceof WaybillError) throw error;
    throw new WaybillError(
      'INVALID_ARGUMENT',
      `The request is not valid protobuf for this method: ${messageOf(error)}.`,
    );
  }
}
