import { demand, messageOf, WaybillError } from '../../support/errors.js';
import { sortKeys } from '../../support/sort-keys.js';
import { utf8 } from './bytes.js';
import { sizeClasses } from './layers.js';

/** A sender gives its true value or, by chance, another of `values`. A smaller `epsilon` makes that likelier. */
export interface Randomize {
  values: readonly unknown[];
  epsilon: number;
}

/** The same in canonical form, which sender and analyzer must share. `values` are JSON texts. */
export interface Randomization {
  values: string[];
  epsilon: number;
  text: string;
}

const maxValues = 256;
const maxEpsilon = 20;
const maxValueBytes = Math.max(...sizeClasses.analyzer);

/** JSON with the keys of objects in order, so that equal values are equal texts. */
export function canonicalJson(value: unknown): string {
  let json: string | undefined;
  try {
    json = JSON.stringify(JSON.parse(JSON.stringify(value, refuseLosses)), sortKeys);
  } catch (error) {
    throw new WaybillError('INVALID_PAYLOAD', `A report's value must be plain JSON: ${messageOf(error)}.`);
  }
  if (utf8(json).length <= maxValueBytes) return json;
  throw new WaybillError('TOO_LARGE', `A report's value may be ${maxValueBytes} bytes of JSON. Report less detail.`);
}

function refuseLosses(this: unknown, key: string, value: unknown): unknown {
  const absent = value === undefined && key !== '' && !Array.isArray(this);
  const plain = /^\[object (Object|Array|String|Boolean|Null)\]$/.test(Object.prototype.toString.call(value));
  if (absent || plain || Number.isFinite(value)) return value;
  throw new Error(`it has ${typeof value === 'function' ? 'a function' : String(value).slice(0, 40)}`);
}

/** Pads with spaces, which JSON ignores, to a size that would hold any of `alternatives` too. */
export function padValue(json: string, alternatives = [json]): Uint8Array {
  const longest = Math.max(...alternatives.map((each) => utf8(each).length));
  const padded = new Uint8Array(sizeClasses.analyzer.find((size) => size >= longest) as number).fill(0x20);
  padded.set(utf8(json));
  return padded;
}

export function readRandomize(given: unknown): Randomization {
  const { values: listed, epsilon = Number.NaN } = (given ?? {}) as Partial<Randomize>;
  const values = Array.isArray(listed) ? Array.from(listed, canonicalJson).sort() : [];
  demand(
    values.length >= 2 && values.length <= maxValues && new Set(values).size === values.length,
    `randomize.values must list from 2 to ${maxValues} different values`,
  );
  demand(
    typeof epsilon === 'number' && epsilon >= 0.01 && epsilon <= maxEpsilon,
    `randomize.epsilon must be a number from 0.01 to ${maxEpsilon}`,
  );
  return { values, epsilon, text: `{"epsilon":${epsilon},"values":[${values}]}` };
}
