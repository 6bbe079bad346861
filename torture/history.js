// All processes append to one file, so the order of its lines is the order in which things happened.
// A call is written before it is made and again after it has ended, and a kill loses no line that was written.
import { createReadStream, openSync, writeSync } from 'node:fs';
import { createInterface } from 'node:readline';

/** `by` names one life of a process, such as `site.3`. */
export function openHistory(path, by) {
  const file = openSync(path, 'a');
  let calls = 0;
  // The line feed comes first, so that a line which a kill tears in two spoils no other.
  const note = (type, detail = {}, call = undefined) =>
    void writeSync(file, `\n${JSON.stringify([Date.now(), by, type, detail, call])}`);

  /** Records `work` as `type`, and then as `type ok` with what `describe` makes of its result, or `type failed`. */
  async function call(type, detail, work, describe = () => ({})) {
    const number = ++calls;
    note(type, detail, number);
    try {
      const result = await work();
      note(`${type} ok`, describe(result), number);
      return result;
    } catch (error) {
      note(`${type} failed`, { code: error.code, message: error.message }, number);
      throw error;
    }
  }
  return { note, call };
}

/** Gives `visit` each event, with `at`, `by`, `type` and its `line`. One that ends a call has the event that began it as `call`. */
export async function readHistory(path, visit) {
  const open = new Map();
  let line = 0;
  for await (const text of createInterface(createReadStream(path))) {
    line++;
    const record = parse(text);
    if (!record) continue;
    const [at, by, type, detail, number] = record;
    const event = Object.assign(detail, { at, by, type, line });
    if (number) {
      const name = `${by} ${number}`;
      event.call = open.get(name);
      if (!open.delete(name)) open.set(name, event);
    }
    visit(event);
  }
}

function parse(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** `site` for `site.3`. */
export const roleOf = (by) => by.split('.')[0];
