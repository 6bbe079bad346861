import { once } from 'node:events';
import { createFileRegistry, fromBinary } from '@bufbuild/protobuf';
import { BinaryReader } from '@bufbuild/protobuf/wire';
import { FileDescriptorProtoSchema } from '@bufbuild/protobuf/wkt';
import { expect, test } from 'vitest';
import { field, rawClient } from '../support/grpc.js';
import { range } from '../support/helpers.js';
import { ServedPlace } from '../support/targets.js';

function valuesOf(bytes, wanted) {
  const values = [];
  for (const reader = new BinaryReader(bytes); reader.pos < reader.len;) {
    const [number, wireType] = reader.tag();
    if (number === wanted) values.push(reader.bytes());
    else reader.skip(wireType);
  }
  return values;
}

test('the health service answers without a token', async () => {
  const client = rawClient((await ServedPlace.start()).url);
  expect(await client.call('/grpc.health.v1.Health/Check', Buffer.alloc(0))).toEqual(Buffer.of(8, 1));
});

test('reflection lists the services, and gives all the files that are needed to call them', async () => {
  const stream = rawClient((await ServedPlace.start()).url).stream(
    '/grpc.reflection.v1.ServerReflection/ServerReflectionInfo',
  );
  const ask = async (request) => stream.write(request) && (await once(stream, 'data'))[0];

  expect(String(await ask(field(7, '*')))).toMatch(/waybill\.v1\.Queues/);
  const fileFor = async (request) =>
    fromBinary(FileDescriptorProtoSchema, valuesOf(valuesOf(await ask(request), 4)[0], 1)[0]);
  const files = [await fileFor(field(4, 'waybill.v1.Queues'))];
  for (const file of files) for (const name of file.dependency) files.push(await fileFor(field(3, name)));
  const registry = createFileRegistry(files[0], (name) => files.find((file) => file.name === name));
  expect(registry.getService('waybill.v1.Queues').method.add.input.field.jobs.fieldKind).toBe('list');
  stream.end();
});

test('a caller without a token can make them hold only a little', async () => {
  const client = rawClient((await ServedPlace.start()).url);
  const check = (bytes) => client.call('/grpc.health.v1.Health/Check', bytes);
  expect((await check(Buffer.alloc(100_000))).details).toMatch(/larger than max \(100000 vs 4096\)/);

  const stream = client.stream('/grpc.reflection.v1.ServerReflection/ServerReflectionInfo');
  for (const _ of range(1000)) stream.write(field(7, '*'));
  await expect(Array.fromAsync(stream)).rejects.toMatchObject({ code: 8 });
  for (const _ of range(600)) expect(await check(Buffer.alloc(0))).toEqual(Buffer.of(8, 1));
});
