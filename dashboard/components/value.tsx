import { useMemo } from 'preact/hooks';
import { downloadUrl } from '../api/client.js';
import type { Files, Payload } from '../api/messages.js';
import { bytes } from '../lib/format.js';
import { layOutJson } from '../lib/json-tokens.js';
import { Card } from './page.js';
import { Table } from './table.js';

/** A value can be 16 MiB, which would freeze the page. The rest is a download away. */
const shownLength = 20_000;
const shownBytes = 512;

/** A payload, a result or a key's value. `name` is for its file. */
export function ValueCard({ title, name, value }: { title: string; name: string; value: Payload }) {
  const content = useMemo(() => contentOf(value), [value.json, value.bytes]);
  const isJson = value.json !== undefined;
  const shown = useMemo(() => (isJson ? highlight(value.json ?? '') : dump(content)), [content]);
  const cut = isJson ? (value.json ?? '').length > shownLength : content.length > shownBytes;
  return (
    <Card
      title={title}
      aside={
        <button type="button" class="quiet" onClick={() => save(content, `${name}.${isJson ? 'json' : 'bin'}`)}>
          Download {bytes(content.length)}
        </button>
      }
    >
      <pre class="value">{shown}</pre>
      {cut && <p class="foot">This is only the start. Download it for the rest.</p>}
    </Card>
  );
}

function contentOf({ json, bytes = '' }: Payload): Uint8Array<ArrayBuffer> {
  if (json !== undefined) return new TextEncoder().encode(json);
  const text = atob(bytes);
  return new Uint8Array(text.length).map((_, index) => text.charCodeAt(index));
}

function highlight(json: string) {
  return layOutJson(json.slice(0, shownLength)).map(({ text, kind }, index) =>
    kind ? (
      <span key={index} class={`json-${kind}`}>
        {text}
      </span>
    ) : (
      text
    ),
  );
}

function dump(content: Uint8Array): string {
  const lines: string[] = [];
  for (let start = 0; start < Math.min(content.length, shownBytes); start += 16) {
    const row = [...content.subarray(start, start + 16)];
    const hex = row.map((byte) => byte.toString(16).padStart(2, '0')).join(' ');
    lines.push(`${hex.padEnd(49)}${String.fromCharCode(...row).replace(/[^ -~]/g, '.')}`);
  }
  return lines.join('\n');
}

function save(content: Uint8Array<ArrayBuffer>, name: string): void {
  const href = URL.createObjectURL(new Blob([content], { type: 'application/octet-stream' }));
  Object.assign(document.createElement('a'), { href, download: name }).click();
  URL.revokeObjectURL(href);
}

export function FilesCard({ files }: { files: Files | undefined }) {
  if (!files?.items.length) return null;
  return (
    <Card title="Files">
      <Table
        rows={files.items}
        keyOf={({ name }) => name}
        columns={[
          {
            name: 'Name',
            kind: 'lead',
            cell: ({ id, name }) => (
              <a href={downloadUrl(id)} download={name}>
                {name}
              </a>
            ),
          },
          { name: 'Size', kind: 'number', cell: ({ size }) => bytes(size) },
        ]}
      />
    </Card>
  );
}
