import { once } from 'node:events';
import { Tunnel, type TunnelCall, type TunnelCalls, type TunnelReply } from '../../generated/waybill/v1/tunnel_pb.js';
import { demand, WaybillError } from '../../support/errors.js';
import { Gate } from '../../support/gate.js';
import { gatherTick } from '../../support/gather.js';
import { batchLimits, inBatches } from '../../support/limits.js';
import { quote } from '../../support/names.js';
import { checkSize } from '../../support/payload.js';
import type { Plain } from '../../support/service.js';
import { untilAborted } from '../../support/signals.js';
import type { Codec } from '../../support/wire.js';
import { maxRequestBytes } from '../check-request.js';
import type { FrontDesk } from '../front-desk.js';
import type { Visit } from '../visit.js';
import { authorizationOf, decode, describeFailure, maxBytesOf, type Route, type Stream } from './handle.js';

export const { carry } = Tunnel.method;

/** `routes` are those that it may reach, by path. */
export function tunnelRoute(desk: FrontDesk, routes: Map<string, Route>, codec: Codec): Route {
  return {
    input: carry.input,
    codec,
    maxRequestBytes: maxRequestBytes(carry),
    streamsRequests: true,
    admit: (metadata) => desk.admit(authorizationOf(metadata), 'tunnels'),
    run: (batches, visit, stream) => new TunnelEnd(desk, routes, codec, stream).serve(batches, visit.signal),
  };
}

/** The server's end of one stream that carries many calls. engine/tunnel.ts is the other. */
class TunnelEnd {
  readonly #desk: FrontDesk;
  readonly #routes: Map<string, Route>;
  readonly #codec: Codec;
  readonly #stream: Stream;
  /** Each call counts against its token until its reply has left. */
  readonly #visits = new Set<Visit>();
  readonly #answering = new Gate();
  readonly #outgoing = gatherTick<Plain<TunnelReply> & { visit?: Visit }>((replies) => {
    for (const batch of inBatches(replies, ({ response }) => response.length)) {
      this.#stream.write(this.#codec.responseSerialize({ replies: batch }), () => {
        for (const { visit } of batch) if (visit) this.#release(visit);
      });
    }
  });

  constructor(desk: FrontDesk, routes: Map<string, Route>, codec: Codec, stream: Stream) {
    this.#desk = desk;
    this.#routes = routes;
    this.#codec = codec;
    this.#stream = stream.once('cancelled', () => this.#visits.forEach(this.#release));
  }

  /** However it ends, the calls that have begun are answered first. */
  async serve(batches: AsyncIterable<Plain<TunnelCalls>>, signal: AbortSignal) {
    try {
      await untilAborted(this.#read(batches, signal), signal);
      return { replies: [] };
    } finally {
      await this.#answering.close();
      this.#outgoing.flush();
    }
  }

  async #read(batches: AsyncIterable<Plain<TunnelCalls>>, signal: AbortSignal): Promise<void> {
    for await (const { calls } of batches) {
      signal.throwIfAborted();
      demand(calls.length <= batchLimits.items, `Send up to ${batchLimits.items} calls in one message`);
      for (const call of calls) {
        // A view would keep the whole message for as long as its call waits, and count only as its own bytes.
        call.request = Buffer.from(call.request);
        void this.#answering.pass(() => this.#answer(call));
      }
      // Refusals count against no token, so a client that doesn't read them must not get more.
      if (this.#stream.writableNeedDrain) await once(this.#stream, 'drain', { signal });
    }
  }

  async #answer({ id, path, request }: Plain<TunnelCall>): Promise<void> {
    const stream = this.#stream;
    let visit: Visit | undefined;
    try {
      const route = this.#routes.get(path);
      if (!route) throw new WaybillError('NOT_FOUND', `This server has no unary method ${quote(path)}. Upgrade it.`);
      visit = await route.admit(stream.metadata, stream);
      if (stream.cancelled) return this.#release(visit);
      this.#visits.add(visit);
      checkSize(request.length, 'The request', maxBytesOf(route, stream.metadata));
      visit.hold(request.length);
      const reply = await route.run(decode(route, request as Buffer) as never, visit, stream);
      this.#outgoing.add({ id, response: route.codec.responseSerialize(reply as object), visit });
    } catch (thrown) {
      const { code, message } = describeFailure(this.#desk, thrown);
      this.#outgoing.add({ id, code, response: Buffer.from(message), visit });
    }
  }

  readonly #release = (visit: Visit): void => {
    this.#visits.delete(visit);
    visit.end(this.#desk.visits.hungUp);
  };
}
