import { Client, credentials, Metadata } from '@grpc/grpc-js';
import { onTestFinished } from 'vitest';

/** A gRPC client that knows nothing of Waybill: it sends and receives raw bytes. */
export function rawClient(url, token) {
  const client = new Client(url.replace('grpc://', ''), credentials.createInsecure(), { 'grpc.enable_http_proxy': 0 });
  onTestFinished(() => client.close());
  const metadata = new Metadata();
  if (token) metadata.set('authorization', `Bearer ${token}`);
  const same = (bytes) => bytes;

  return {
    /** Gives the reply, or else the error. */
    call: (path, bytes, options = {}) =>
      new Promise((resolve) => {
        client.makeUnaryRequest(path, same, same, bytes, metadata, options, (error, reply) => resolve(error ?? reply));
      }),
    stream: (path) => client.makeBidiStreamRequest(path, same, same, metadata),
  };
}

/** One length-delimited protobuf field, of under 128 bytes. */
export function field(number, ...content) {
  const bytes = Buffer.concat(content.map((part) => Buffer.from(part)));
  return Buffer.concat([Buffer.of((number << 3) | 2, bytes.length), bytes]);
}
