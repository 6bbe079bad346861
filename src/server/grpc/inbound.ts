import type { ServerHttp2Stream } from 'node:http2';

const windowBytes = 4 * 1024 * 1024;

/** The part of a grpc-js server call that gathers a request's bytes. It is not public, so tests guard it. */
interface Inbound {
  stream: ServerHttp2Stream;
  maxReceiveMessageSize: number;
  decoder: { maxReadMessageLength: number; write(frame: Buffer): Buffer[] };
}

/** grpc-js has one size limit for a whole server. This gives one call its own. */
export function limitRequestSize(call: unknown, maxBytes: number): void {
  const inbound = call as Inbound;
  inbound.maxReceiveMessageSize = maxBytes;
  inbound.decoder.maxReadMessageLength = maxBytes;
}

/** grpc-js leaves a server's HTTP/2 window at 64 KiB, through which a client 100 ms away sends 3 Mbit/s. */
export function widenWindow(call: unknown): void {
  const { session } = (call as Inbound).stream;
  if (!session || session.destroyed || Number(session.state.effectiveLocalWindowSize) >= windowBytes) return;
  session.settings({ initialWindowSize: windowBytes });
  session.setLocalWindowSize(windowBytes);
}

/** Tells `count` of a request's bytes as they arrive. If it throws, the call is refused and keeps no more. */
export function countRequestBytes(call: unknown, count: (bytes: number) => void): void {
  const { decoder } = call as Inbound;
  const write = decoder.write.bind(decoder);
  decoder.write = (frame) => {
    count(frame.length);
    return write(frame);
  };
}
