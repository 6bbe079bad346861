import type { Table } from './bulk.js';

// A row as PostgreSQL's COPY writes it, so that it needs no converting there, and rows can be compared as text.

type Value = string | number | Buffer | null;

interface Codec {
  write(value: never): string;
  read(text: string): Value;
}

const none = '\\N';
const escapes: Record<string, string> = {
  '\\': '\\',
  '\b': 'b',
  '\t': 't',
  '\n': 'n',
  '\v': 'v',
  '\f': 'f',
  '\r': 'r',
};
const escaped = Object.fromEntries(Object.entries(escapes).map(([character, letter]) => [letter, character]));

const codecs: Record<Table['columns'][number]['type'], Codec> = {
  text: {
    write: (text: string) => text.replace(/[\\\b-\r]/g, (character) => `\\${escapes[character]}`),
    read: (text) => (text.includes('\\') ? text.replace(/\\(.)/g, (_, letter) => escaped[letter] as string) : text),
  },
  integer: { write: String, read: Number },
  real: { write: String, read: Number },
  bytes: {
    write: (bytes: Buffer) => `\\\\x${bytes.toString('hex')}`,
    read: (text) => Buffer.from(text.slice(3), 'hex'),
  },
};

export function rowText({ columns }: Table) {
  const ofColumn = columns.map(({ type }) => codecs[type]);
  return {
    write: (row: Value[]): string =>
      row.map((value, index) => (value === null ? none : (ofColumn[index] as Codec).write(value as never))).join('\t'),
    read: (line: string): Value[] =>
      line.split('\t').map((text, index) => (text === none ? null : (ofColumn[index] as Codec).read(text))),
  };
}
