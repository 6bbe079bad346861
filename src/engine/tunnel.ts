import type { ClientDuplexStream } from '@grpc/grpc-js';
import type { TunnelCall, TunnelCalls, TunnelReplies, TunnelReply } from '../generated/waybill/v1/tunnel_pb.js';
import { type ErrorCode, WaybillError } from '../support/errors.js';
import { gatherTick } from '../support/gather.js';
import { inBatches } from '../support/limits.js';
import type { Plain } from '../support/service.js';

/** A stream takes new calls for this long. So none lies idle, and a load balancer can still spread them. */
const openMs = 1000;

export type TunnelStream = ClientDuplexStream<Plain<TunnelCalls>, Plain<TunnelReplies>>;

interface Waiting {
  resolve(response: Uint8Array): void;
  reject(error: unknown): void;
}

/** The client's end of one stream that carries many calls. server/grpc/tunnel.ts is the other. */
export class Tunnel {
  /** Whether it takes more calls. */
  open = true;
  readonly #stream: TunnelStream;
  readonly #waiting = new Map<number, Waiting>();
  readonly #outgoing = gatherTick<Plain<TunnelCall>>((calls) => this.#send(calls));
  readonly #timer = setTimeout(() => this.#shut(), openMs);
  #lastId = 0;

  constructor(stream: TunnelStream) {
    this.#stream = stream.on('data', ({ replies }: Plain<TunnelReplies>) => {
      for (const reply of replies) this.#settle(reply);
    });
  }

  call(path: string, request: Uint8Array): Promise<Uint8Array> {
    const id = ++this.#lastId;
    this.#outgoing.add({ id, path, request });
    return new Promise((resolve, reject) => this.#waiting.set(id, { resolve, reject }));
  }

  flush(): void {
    this.#outgoing.flush();
  }

  /** The stream has ended. Calls that it has not answered fail with `error`. */
  end(error: unknown): void {
    this.open = false;
    clearTimeout(this.#timer);
    for (const { reject } of this.#waiting.values()) reject(error);
    this.#waiting.clear();
  }

  #send(calls: Plain<TunnelCall>[]): void {
    if (this.open)
      for (const batch of inBatches(calls, ({ request }) => request.length)) this.#stream.write({ calls: batch });
  }

  #settle({ id, response, code }: Plain<TunnelReply>): void {
    const waiting = this.#waiting.get(id);
    this.#waiting.delete(id);
    if (code === undefined) waiting?.resolve(response);
    else waiting?.reject(new WaybillError(code as ErrorCode, Buffer.from(response).toString()));
  }

  #shut(): void {
    this.flush();
    this.open = false;
    this.#stream.end();
  }
}
