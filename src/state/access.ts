import { includes, intersects } from '../support/key-expr.js';
import { quote } from '../support/names.js';
import { type Caller, deniedError } from '../support/service.js';
import { matchAny, type Selection, select } from './keys.js';

const patternsOf = ({ reach }: Caller, action: 'read' | 'write') => (action === 'read' ? reach?.keys : reach?.writes);

export function requireKeys(caller: Caller, action: 'read' | 'write', keys: readonly string[]): void {
  const may = matchAny(patternsOf(caller, action));
  const barred = keys.find((key) => !may(key));
  if (barred !== undefined) throw deniedError(caller.name, `${action} on ${quote(barred)}`);
}

/** The keys of an expression that the caller may read. It is refused only if there can be none. */
export function readable(caller: Caller, expression: string): Selection {
  const patterns = patternsOf(caller, 'read');
  if (patterns?.every((pattern) => !intersects(pattern, expression))) {
    throw deniedError(caller.name, `read on ${quote(expression)}`);
  }
  const [selection, may] = [select(expression), matchAny(patterns)];
  return { ...selection, has: (key) => selection.has(key) && may(key) };
}

/** Deleting only some of what was asked would look like success, so the caller must be allowed all of it. */
export function deletable(caller: Caller, expression: string): Selection {
  if (patternsOf(caller, 'write')?.every((pattern) => !includes(pattern, expression))) {
    throw deniedError(caller.name, `write on all of ${quote(expression)}`);
  }
  return select(expression);
}
