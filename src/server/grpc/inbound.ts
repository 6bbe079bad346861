/** The part of a grpc-js server call that gathers a request's bytes. It is not public, so tests guard it. */
interface Inbound {
  maxReceiveMessageSize: number;
  decoder: { maxReadMessageLength: number; write(frame: Buffer): Buffer[] };
}

/** grpc-js has one size limit for a whole server. This gives one call its own. */
export function limitRequestSize(call: unknown, maxBytes: number): void {
  const inbound = call as Inbound;
  inbound.maxReceiveMessageSize = maxBytes;
  inbound.decoder.maxReadMessageLength = maxBytes;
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
