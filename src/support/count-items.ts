import type { DescMessage } from '@bufbuild/protobuf';
import { BinaryReader, WireType } from '@bufbuild/protobuf/wire';
import { WaybillError } from './errors.js';
import { limits } from './limits.js';

// Two or three bytes can stand for a whole object, so a request's items are counted before they are built.

/** The lists of a full flow: a part and a job for each of its jobs, and their inputs. */
const maxItems = 2 * limits.maxJobsPerAdd + limits.maxInputsPerAdd;

/** Counts the items of one list, and of all lists. */
class Counter {
  #left = maxItems;

  count(inThisList: number): void {
    if (--this.#left >= 0 && inThisList <= limits.maxJobsPerAdd) return;
    throw new WaybillError(
      'TOO_LARGE',
      `A request holds up to ${limits.maxJobsPerAdd} items in a list, and ${maxItems} in all. Send several.`,
    );
  }
}

export function limitEncodedItems(message: DescMessage, bytes: Uint8Array): void {
  if (bytes.length <= 2 * limits.maxJobsPerAdd) return;
  const counter = new Counter();
  const reader = new BinaryReader(bytes);

  function walk({ fields }: DescMessage, end: number): void {
    for (let listed = 0, seen = 0; reader.pos < end;) {
      const [number, wireType] = reader.tag();
      const field = fields.find((each) => each.number === number);
      // A field that is unknown or given again takes time too.
      if (field?.fieldKind === 'list' || ++seen > fields.length) counter.count(++listed);
      if (!field?.message || wireType !== WireType.LengthDelimited) reader.skip(wireType, number);
      else walk(field.message, reader.uint32() + reader.pos);
    }
  }
  walk(message, bytes.length);
}

export function limitJsonItems(json: unknown, counter = new Counter()): void {
  if (typeof json !== 'object' || json === null) return;
  for (const value of Array.isArray(json) ? json : Object.values(json)) {
    if (Array.isArray(json)) counter.count(json.length);
    limitJsonItems(value, counter);
  }
}
