import { Readable, type Writable } from 'node:stream';
import type { DescMethod } from '@bufbuild/protobuf';
import { Client, credentials, Metadata, type ServiceError, status } from '@grpc/grpc-js';
import { abortError, closedError, type ErrorCode, WaybillError } from '../support/errors.js';
import type { ServerTarget } from '../support/server-target.js';
import { onAbort } from '../support/signals.js';
import { type Codec, codeTrailer, maxReplyBytes } from '../support/wire.js';
import { type Method, streamsRequests } from './services.js';

const channelOptions = {
  'grpc.max_receive_message_length': maxReplyBytes,
  'grpc.initial_reconnect_backoff_ms': 100,
  'grpc.max_reconnect_backoff_ms': 1000,
  'grpc.keepalive_time_ms': 10_000,
  'grpc.keepalive_timeout_ms': 20_000,
  'grpc-node.flow_control_window': 4 * 1024 * 1024,
  'grpc.use_local_subchannel_pool': 1,
  // The token must go to the address given, and not to a proxy named in the environment.
  'grpc.enable_http_proxy': 0,
  // Which calls are safe to repeat is decided in retry.ts.
  'grpc.enable_retries': 0,
  'grpc.enable_channelz': 0,
  'grpc.service_config_disable_resolution': 1,
};

/** Calls a node over gRPC, and moves to its next server when one can't be reached. */
export class GrpcClient {
  readonly #target: ServerTarget;
  readonly #clients: Client[];
  readonly #metadata = new Metadata();
  /** The calls under way, and the server that each is on. */
  readonly #calls = new Map<{ cancel(): void }, number>();
  #current = 0;
  #closed = false;

  constructor(target: ServerTarget) {
    const { tls } = target;
    const pem = (text: string | undefined) => (text === undefined ? null : Buffer.from(text));
    const security = tls
      ? credentials.createSsl(pem(tls.ca), pem(tls.key), pem(tls.cert))
      : credentials.createInsecure();
    this.#target = target;
    this.#clients = target.addresses.map((address) => new Client(`dns:${address}`, security, channelOptions));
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

  #call(codec: Codec, request: object, signal: AbortSignal | undefined, timeoutMs?: number): Promise<unknown> {
    return new Promise((resolve, reject) => {
      const server = this.#current;
      const options = timeoutMs === undefined ? {} : { deadline: Date.now() + timeoutMs };
      const { path, requestSerialize: encode, responseDeserialize: decode } = codec;
      const call = this.#client().makeUnaryRequest(
        path,
        encode,
        decode,
        request,
        this.#metadata,
        options,
        (error, reply) => {
          untrack();
          if (error) reject(this.#explain(error, server, signal));
          else resolve(reply);
        },
      );
      const untrack = this.#track(call, signal);
    });
  }

  async *#stream(
    codec: Codec,
    requests: AsyncIterable<object> | object[],
    signal: AbortSignal | undefined,
  ): AsyncIterable<unknown> {
    const server = this.#current;
    const { path, requestSerialize: encode, responseDeserialize: decode } = codec;
    const call = this.#client().makeBidiStreamRequest(path, encode, decode, this.#metadata);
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
    const remedy = 'Check that it runs, its address, and whether it uses TLS.';
    return new WaybillError(
      'UNAVAILABLE',
      `The server at ${address} can't be reached: ${error.details.replace(/\.? Resolution note: $/, '')}. ${remedy}`,
    );
  }

  /** A server that has `hung` will never fail its other calls, so they are ended, to be made again elsewhere. */
  #leave(server: number, hung: boolean): void {
    if (server !== this.#current || this.#clients.length === 1) return;
    this.#current = (server + 1) % this.#clients.length;
    if (hung) for (const [call, on] of this.#calls) if (on === server) call.cancel();
  }
}
