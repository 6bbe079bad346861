import type { DescMessage, DescMethod } from '@bufbuild/protobuf';
import { blobChecks } from '../../blobs/checks.js';
import { Peer } from '../../generated/waybill/peer/peer_pb.js';
import { queueChecks } from '../../queue/checks.js';
import { buildChecker } from '../../support/check-message.js';
import { loadCodecs } from '../../support/wire.js';
import { type Body, pack, unpack } from './bodies.js';
import { lanes } from './lanes.js';
import { peerChecks } from './peer-checks.js';

export type Methods = typeof Peer.method;

/** How one side of a call is written and read. */
interface Format {
  write(message: object): Body;
  read(body: Body): never;
}

export interface Method {
  request: Format;
  reply: Format;
  lane: number;
  /** Its failure is only its own. That of any other ends the connection. */
  fallible: boolean;
}

/** A cancel must not overtake its job. */
const ownLanes: Partial<Record<keyof Methods, number>> = {
  forward: lanes.jobs,
  inquire: lanes.jobs,
  return: lanes.jobs,
  chunks: lanes.files,
};
const fallible: (keyof Methods)[] = ['prepare', 'recipe', 'chunks'];

const codecOf = loadCodecs(Peer.methods);
const checks = { ...blobChecks, ...queueChecks, ...peerChecks };

function describe(method: DescMethod): Method {
  const name = method.localName as keyof Methods;
  const [codec, lane] = [codecOf(method), ownLanes[name] ?? lanes.control];

  function formatOf(
    message: DescMessage,
    encode: (value: object) => Buffer,
    decode: (bytes: Buffer) => object,
  ): Format {
    // The messages of state are checked where they are used.
    const check = message.file === Peer.file ? undefined : buildChecker(message, checks);
    return {
      write: (value) => pack(encode(value), lane !== lanes.files),
      read(body) {
        const value = unpack(body, message, decode);
        check?.(value);
        return value as never;
      },
    };
  }
  return {
    request: formatOf(method.input, codec.requestSerialize, codec.requestDeserialize),
    reply: formatOf(method.output, codec.responseSerialize, codec.responseDeserialize),
    lane,
    fallible: fallible.includes(name),
  };
}

export const methods = Object.fromEntries(Peer.methods.map((method) => [method.localName, describe(method)])) as Record<
  keyof Methods,
  Method
>;
