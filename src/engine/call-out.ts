import type { DescMethod } from '@bufbuild/protobuf';
import type { CallOut } from '../shuffler/context.js';
import { type Codec, loadCodecs } from '../support/wire.js';
import { GrpcClient } from './grpc-client.js';

const codecs = new WeakMap<DescMethod, Codec>();

/** Each use has a connection of its own, which starts with any one of the other side's servers. */
export const callOut: CallOut = async (target, method) => {
  const first = Math.floor(Math.random() * target.addresses.length);
  const addresses = [...target.addresses.slice(first), ...target.addresses.slice(0, first)];
  const codec = codecs.getOrInsertComputed(method, () => loadCodecs([method])(method));
  const client = new GrpcClient({ ...target, addresses });
  const call = client.methodFor(method, codec);
  return { send: async (request, signal) => call(request, { signal }), close: () => client.close() };
};
