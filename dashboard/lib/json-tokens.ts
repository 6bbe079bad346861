export interface JsonToken {
  text: string;
  kind?: 'name' | 'string' | 'literal';
}

const pattern = /("[^"\\]*(?:\\.[^"\\]*)*"?)(\s*:)?|\[\s*\]|\{\s*\}|[[\]{},]|[^\s"[\]{},]+/g;
const maxIndent = 20;

/** Lays out JSON text, even if it is cut short. It isn't parsed, since that would round large numbers. */
export function layOutJson(json: string): JsonToken[] {
  let depth = 0;
  const newLine = (change: number) => {
    depth += change;
    return `\n${'  '.repeat(Math.max(0, Math.min(depth, maxIndent)))}`;
  };

  return [...json.matchAll(pattern)].flatMap(([text, string, colon]): JsonToken | JsonToken[] => {
    if (string) return colon ? [{ text: string, kind: 'name' }, { text: ': ' }] : { text, kind: 'string' };
    if (text === '{' || text === '[') return { text: text + newLine(1) };
    if (text === '}' || text === ']') return { text: newLine(-1) + text };
    if (text === ',') return { text: text + newLine(0) };
    return /^[[{]/.test(text) ? { text } : { text, kind: 'literal' };
  });
}
