import type { IncomingHttpHeaders } from 'node:http';
import type { Reply } from './route.js';

/** The status and headers that answer a request for a blob, and the `range` to send, if any. */
export function planDownload(
  request: IncomingHttpHeaders,
  { id, size }: { id: string; size: number },
  name: string,
): Reply & { range?: { start: number; end: number } } {
  const etag = `"${id}"`;
  const fileName = encodeURIComponent(name.toWellFormed().split('/').at(-1) || id).replace(/['()*]/g, '_');
  const headers = {
    etag,
    'accept-ranges': 'bytes',
    'cache-control': 'private, no-cache',
    // Whatever was stored, a browser must never show or run it as a page of this server's.
    'content-disposition': `attachment; filename*=UTF-8''${fileName}`,
    'content-security-policy': 'sandbox',
    'x-content-type-options': 'nosniff',
  };
  const cached = request['if-none-match']?.split(',').map((tag) => tag.trim().replace(/^W\//, ''));
  if (cached?.includes(etag) || cached?.includes('*')) return { status: 304, headers };

  const range = (request['if-range'] ?? etag) === etag ? readRange(request.range, size) : undefined;
  if (!range) {
    const whole = size > 0 ? { start: 0, end: size - 1 } : undefined;
    return { status: 200, headers: { ...headers, 'content-length': size }, range: whole };
  }
  const { start, end } = range;
  if (start > end) return { status: 416, headers: { ...headers, 'content-range': `bytes */${size}` } };
  const part = { 'content-range': `bytes ${start}-${end}/${size}`, 'content-length': end - start + 1 };
  return { status: 206, headers: { ...headers, ...part }, range };
}

/** A header that is malformed, or asks for several ranges, is ignored, as the standard allows. */
function readRange(header: string | undefined, size: number) {
  const [, first, last] = /^bytes=(\d*)-(\d*)$/i.exec(header ?? '') ?? [];
  if (!first) return last ? { start: Math.max(0, size - Number(last)), end: size - 1 } : undefined;
  if (last && Number(last) < Number(first)) return undefined;
  return { start: Number(first), end: Math.min(last ? Number(last) : size, size - 1) };
}
