import { create, toBinary } from '@bufbuild/protobuf';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { Queues } from '../../dist/generated/waybill/v1/queue_pb.js';
import { limitEncodedItems, limitJsonItems } from '../../dist/support/count-items.js';
import { limits } from '../../dist/support/limits.js';
import { assertProperty, attempt } from './properties.js';

const { input } = Queues.method.add;
const encode = (request) => toBinary(input, create(input, request));

test('a list is refused from one item past the limit, in protobuf and in JSON, whatever its items hold', async () => {
  await assertProperty(
    fc.property(fc.integer({ min: -1, max: 2 }), fc.string({ minLength: 1, maxLength: 4 }), (excess, json) => {
      const count = limits.maxJobsPerAdd + excess;
      // In protobuf, messages that follow each other are one message with their lists joined.
      const item = encode({ jobs: [{ json }] });
      const bytes = Buffer.concat([encode({ queue: 'jobs' }), Buffer.alloc(item.length * count, item)]);
      const expected = excess > 0 ? 'TOO_LARGE' : undefined;
      expect(attempt(() => limitEncodedItems(input, bytes)).error?.code).toBe(expected);
      expect(attempt(() => limitJsonItems({ jobs: Array(count).fill(json) })).error?.code).toBe(expected);
    }),
    8,
  );
});
