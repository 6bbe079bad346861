import { type Duration, type Entry, WaybillError } from '../index.js';
import { quote } from '../support/names.js';
import { parseJson } from './json-text.js';
import { onStopSignal } from './stop-signals.js';
import { briefly, type SharedFlags, withWaybill } from './target.js';
import { countOf, print, printable, printList, shorten, toJson } from './terminal.js';

export async function get(key: string, flags: SharedFlags): Promise<void> {
  const value = await withWaybill(flags, briefly, ({ state }) => state.get(key));
  if (value === undefined) throw new WaybillError('NOT_FOUND', `There is no key ${quote(key)}.`);
  return print(toJson(value));
}

export async function put(
  key: string,
  text: string,
  flags: SharedFlags & { ttl?: Duration; text?: boolean },
): Promise<void> {
  const value = flags.text
    ? text
    : parseJson(text, 'The value', `Put text in double quotes, as in '"hello"', or pass --text.`);
  await withWaybill(flags, { thread: false }, ({ state }) => state.put(key, value, { ttl: flags.ttl }));
  if (flags.json) await print(toJson({ key }));
}

export function list(expression: string | undefined, flags: SharedFlags): Promise<void> {
  const toRow = ({ key, value }: Entry) => [key, shorten(toJson(value))];
  return withWaybill(flags, briefly, ({ state }) =>
    printList(flags, state.list(expression), ['key', 'value'], toRow, 'No keys.'),
  );
}

export function watch(expression: string | undefined, flags: SharedFlags): Promise<void> {
  return withWaybill(flags, briefly, async ({ state }) => {
    const changes = state.watch(expression);
    onStopSignal(() => void changes.return());
    for await (const change of changes) {
      const { type, key, value } = change;
      await print(
        flags.json ? toJson(change) : `${type.padEnd(7)}${printable(key)}${type === 'put' ? `  ${toJson(value)}` : ''}`,
      );
    }
  });
}

export async function remove(key: string, flags: SharedFlags & { matching?: boolean }): Promise<void> {
  const deleted = await withWaybill<unknown>(flags, briefly, ({ state }) =>
    flags.matching ? state.deleteMatching(key) : state.delete(key),
  );
  if (flags.json) return print(toJson(flags.matching ? { deleted } : { key }));
  if (typeof deleted === 'number') await print(`Deleted ${countOf(deleted, 'key')}.`);
}
