import { ScalarType } from '@bufbuild/protobuf';
import * as fc from 'fast-check';

const id = '019b7e3c-52a1-7c4e-9d10-6f2b8a41c000';

/** Most pass some field's check, so that the checks behind it are reached. */
const texts = ['jobs', 'a/b', '**', '{"a":1}', 'done', '2030-01-01', '0123456789abcdef', 'ab'.repeat(32), id];

const scalars = {
  [ScalarType.STRING]: fc.oneof(
    { weight: 5, arbitrary: fc.constantFrom(...texts) },
    fc.constantFrom('', '\0', '{', '__proto__', 'x'.repeat(1100)),
    fc.string({ unit: 'binary' }),
  ),
  [ScalarType.BYTES]: fc.uint8Array().map((bytes) => Buffer.from(bytes)),
  [ScalarType.BOOL]: fc.boolean(),
  [ScalarType.DOUBLE]: fc.oneof({ weight: 5, arbitrary: fc.nat(2000) }, fc.maxSafeNat(), fc.double()),
  [ScalarType.UINT32]: fc.oneof({ weight: 5, arbitrary: fc.nat(3) }, fc.nat(2 ** 32 - 1)),
};

/** Any message that a protobuf descriptor allows, with any of its fields left out. */
export function messagesOf({ fields }) {
  const entries = fields.map((field) => {
    const item = field.message ? messagesOf(field.message) : (scalars[field.scalar] ?? fc.integer());
    return [field.localName, field.fieldKind === 'list' ? fc.array(item, { maxLength: 2 }) : item];
  });
  return fc.record(Object.fromEntries(entries), { requiredKeys: [], noNullPrototype: true });
}
