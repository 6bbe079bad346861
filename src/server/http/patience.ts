import type { IncomingMessage, Server } from 'node:http';

const timers = new WeakMap<IncomingMessage, NodeJS.Timeout>();

/** Hangs up on a client that is slow to send a body. Node's own limit can't tell an upload from other requests. */
export function limitBodyTime(server: Server, timeoutMs: number): void {
  server.prependListener('request', (request, response) => {
    if (request.headers['content-length'] === undefined && request.headers['transfer-encoding'] === undefined) return;
    const timer = setTimeout(() => {
      if (request.complete) return;
      if (!response.headersSent) request.socket.write('HTTP/1.1 408 Request Timeout\r\nconnection: close\r\n\r\n');
      request.socket.destroy();
    }, timeoutMs).unref();
    timers.set(request, timer);
    request.once('end', () => clearTimeout(timer));
  });
}

/** The body of an upload, which may take any time, as long as it keeps coming. */
export async function* patiently(request: IncomingMessage, signal: AbortSignal): AsyncIterable<Uint8Array> {
  for await (const piece of request.iterator({ destroyOnReturn: false })) {
    signal.throwIfAborted();
    timers.get(request)?.refresh();
    yield piece;
  }
}
