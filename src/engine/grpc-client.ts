import { Readable, type Writable } from 'node:stream';
import type { DescMethod } from '@bufbuild/protobuf';
import { type Client, Metadata, type ServiceError, status } from '@grpc/grpc-js';
import { abortError, closedError, type ErrorCode, hasCode, WaybillError } from '../support/errors.js';
import type { ServerTarget } from '../support/server-target.js';
import { onAbort } from '../support/signals.js';
import { asItIs, type Codec, codeTrailer } from '../support/wire.js';
import { createChannel } from './grpc-channel.js';
import { type Method, streamsRequests } from './services.js';
import { Tunnel, type TunnelStream } from './tunnel.js';

/** A larger request would keep the others of its tunnel waiting. */
const maxTunnelledBytes = 1024 * 1024;

/** Calls a node over gRPC, and moves to its next server when one can't be reached. */
export class GrpcClient {
  readonly #target: ServerTarget;
  readonly #clients: Client[];
  readonly #metadata = new Metadata();
  /** The calls under way, and the server that each is on. */
  readonly #calls = new Map<{ cancel(): void }, number>();
  readonly #tunnelCodec: Codec | undefined;
  #tunnel: Tunnel | undefined;
  #current = 0;
  #closed = false;

  /** Given the codec of `Tunnel.Carry`, it sends by tunnel the calls that have neither a signal nor a timeout. */
  constructor(target: ServerTarget, tunnelCodec?: Codec) {
    this.#target = target;
    this.#tunnelCodec = tunnelCodec;
    this.#clients = target.addresses.map((address) => createChannel(address, target.tls));
    if (target.token) this.#metadata.set('authorization', `Bearer ${target.token}`);
  }

  /** `timeoutOf` may give a time after which a server that hasn't answered counts as unreachable. */
  methodFor(method: DescMethod, codec: Codec, timeoutOf?: (request: never) => number): Method {
    if (method.methodKind === 'unary') {
      return (request, call) => this.#call(codec, request as object, call?.signal, timeoutOf?.(request as never));
    }
    return (request, call) =>
      this.#stream(
        codec,
        streamsRequests(method) ? (request as AsyncIterable<object>) : [request as object],
        call?.signal,
      );
  }

  close(): void {
    this.#closed = true;
    for (const call of this.#calls.keys()) call.cancel();
    for (const client of this.#clients) client.close();
  }

  async #call(codec: Codec, message: object, signal: AbortSignal | undefined, timeoutMs?: number): Promise<unknown> {
    const request = codec.requestSerialize(message);
    const reply =
      this.#tunnelCodec && !signal && timeoutMs === undefined && request.length <= maxTunnelledBytes
        ? this.#callByTunnel(this.#tunnelCodec, codec.path, request)
        : this.#callAlone(codec.path, request, signal, timeoutMs);
    return codec.responseDeserialize((await reply) as Buffer);
  }

  #callAlone(path: string, request: Buffer, signal: AbortSignal | undefined, timeoutMs?: number): Promise<unknown> {
    this.#tunnel?.flush();
    return new Promise((resolve, reject) => {
      const server = this.#current;
      const options = timeoutMs === undefined ? {} : { deadline: Date.now() + timeoutMs };
      const settle = (error: ServiceError | null, reply?: Buffer) => {
        untrack();
        if (error) reject(this.#explain(error, server, signal));
        else resolve(reply);
      };
      const call = this.#client().makeUnaryRequest(path, asItIs, asItIs, request, this.#metadata, options, settle);
      const untrack = this.#track(call, signal);
    });
  }

  #callByTunnel(tunnelCodec: Codec, path: string, request: Buffer): Promise<unknown> {
    const server = this.#current;
    if (!this.#tunnel?.open) this.#tunnel = this.#openTunnel(tunnelCodec);
    return this.#tunnel.call(path, request).catch((error) => {
      if (hasCode(error, 'UNAVAILABLE')) this.#leave(server, false);
      throw error;
    });
  }

  #openTunnel(codec: Codec): Tunnel {
    const server = this.#current;
    const stream = this.#openStream(codec);
    const tunnel = new Tunnel(stream as TunnelStream);
    const untrack = this.#track(stream, undefined);
    const end = (error: WaybillError) => {
      untrack();
      tunnel.end(error);
    };
    stream.on('error', (error) => end(this.#explain(error as ServiceError, server, undefined)));
    // A server answers every call before it ends, but a proxy may not wait for that.
    stream.on('end', () => end(this.#unreachable(server, 'the stream ended early')));
    return tunnel;
  }

  #openStream({ path, requestSerialize, responseDeserialize }: Codec) {
    return this.#client().makeBidiStreamRequest(path, requestSerialize, responseDeserialize, this.#metadata);
  }

  async *#stream(
    codec: Codec,
    requests: AsyncIterable<object> | object[],
    signal: AbortSignal | undefined,
  ): AsyncIterable<unknown> {
    const server = this.#current;
    const call = this.#openStream(codec);
    // A failure of the call shows in its replies.
    Readable.from(requests, { highWaterMark: 1 })
      .on('error', () => call.cancel())
      .pipe(call as Writable);
    const untrack = this.#track(call, signal);
    try {
      yield* call;
    } catch (error) {
      throw this.#explain(error as ServiceError, server, signal);
    } finally {
      untrack();
      call.on('error', () => {}).cancel();
    }
  }

  #client(): Client {
    if (this.#closed) throw closedError();
    return this.#clients[this.#current] as Client;
  }

  #track(call: { cancel(): void }, signal: AbortSignal | undefined): () => void {
    this.#calls.set(call, this.#current);
    const unfollow = onAbort(signal, () => call.cancel());
    return () => {
      unfollow();
      this.#calls.delete(call);
    };
  }

  #explain(error: ServiceError, server: number, signal: AbortSignal | undefined): WaybillError {
    if (signal?.aborted) return abortError(signal);
    if (this.#closed) return closedError();
    const [code] = error.metadata?.get(codeTrailer) ?? [];
    if (code === undefined || code === 'UNAVAILABLE') this.#leave(server, error.code === status.DEADLINE_EXCEEDED);
    if (code !== undefined) return new WaybillError(code as ErrorCode, error.details);

    const address = this.#target.addresses[server];
    if (error.code === status.UNIMPLEMENTED) {
      return new WaybillError(
        'INCOMPATIBLE_DATABASE',
        `${address} is not a Waybill server, or is too old for this call.`,
      );
    }
    if (error.code === status.RESOURCE_EXHAUSTED && /larger than max/.test(error.details)) {
      return new WaybillError('TOO_LARGE', `${error.details}. Send less in one call.`);
    }
    return this.#unreachable(server, error.details.replace(/\.? Resolution note: $/, ''));
  }

  #unreachable(server: number, why: string): WaybillError {
    const remedy = 'Check that it runs, its address, and whether it uses TLS';
    return new WaybillError(
      'UNAVAILABLE',
      `The server at ${this.#target.addresses[server]} can't be reached: ${why}. ${remedy}.`,
    );
  }

  /** A server that has `hung` will never fail its other calls, so they are ended, to be made again elsewhere. */
  #leave(server: number, hung: boolean): void {
    if (server !== this.#current || this.#clients.length === 1) return;
    this.#current = (server + 1) % this.#clients.length;
    this.#tunnel?.flush();
    this.#tunnel = undefined;
    if (hung) for (const [call, on] of this.#calls) if (on === server) call.cancel();
  }
}
