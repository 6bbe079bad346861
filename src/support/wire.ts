import { fileURLToPath } from 'node:url';
import type { DescMethod } from '@bufbuild/protobuf';
import { loadSync, type MethodDefinition, type ServiceDefinition } from '@grpc/proto-loader';

export type Codec = MethodDefinition<object, object>;

/** Spelled as a pattern, by which a tool that traces an application's files, as Next.js does, finds them all. */
const protoFile = (name: string) => fileURLToPath(new URL(`../../proto/${name}`, import.meta.url));

/** The largest reply that a client takes: a page of jobs, or one with every value and error at its limit. */
export const maxReplyBytes = 128 * 1024 * 1024;

/** A failed call's trailer of this name holds its WaybillError code. */
export const codeTrailer = 'waybill-code';

/** The codec of a message that is encoded elsewhere. */
export const asItIs = (bytes: Buffer) => bytes;

/**
 * Gives each method's encoder and decoder, for plain objects. They are compiled from the proto files
 * by protobuf.js, whose generated code is several times quicker than walking the descriptors.
 */
export function loadCodecs(methods: DescMethod[]): (method: DescMethod) => Codec {
  const files = [...new Set(methods.map(({ parent }) => parent.file.proto.name))];
  const services = loadSync(files, { includeDirs: [protoFile('')], defaults: true });
  return ({ parent, name }) => (services[parent.typeName] as ServiceDefinition)[name] as Codec;
}
