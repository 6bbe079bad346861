import { Links } from '../generated/waybill/v1/links_pb.js';
import { targetOf } from '../links/checks.js';
import type { Frame, LinkSettings } from '../links/messages.js';
import { loadCodecs } from '../support/wire.js';
import { GrpcClient } from './grpc-client.js';

const { connect } = Links.method;
const codec = loadCodecs([connect])(connect);

/** Each attempt has a connection of its own, to any one of the other node's servers. */
export async function* dial(
  settings: LinkSettings,
  frames: AsyncIterable<Frame>,
  signal: AbortSignal,
): AsyncIterable<Frame> {
  const target = targetOf(settings);
  const address = target.addresses[Math.floor(Math.random() * target.addresses.length)] as string;
  const client = new GrpcClient({ ...target, addresses: [address] });
  try {
    yield* client.methodFor(connect, codec)(frames, { signal }) as AsyncIterable<Frame>;
  } finally {
    client.close();
  }
}
