import type { IncomingMessage, Server, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';

/** Only a connection's latest request can be incomplete, so one timer serves them all. */
interface Watch {
  timer: NodeJS.Timeout;
  response: ServerResponse;
}

const watches = new WeakMap<Socket, Watch>();

/** Hangs up on a client that is slow to send a body. Node's own limit can't tell an upload from other requests. */
export function limitBodyTime(server: Server, timeoutMs: number): void {
  server.prependListener('request', ({ socket }, response) => {
    const watch: Watch = watches.getOrInsertComputed(socket, () => {
      const timer = setTimeout(() => hangUpIfIncomplete(socket, watch.response), timeoutMs).unref();
      socket.once('close', () => clearTimeout(timer));
      return { timer, response };
    });
    watch.response = response;
    watch.timer.refresh();
  });
}

function hangUpIfIncomplete(socket: Socket, response: ServerResponse): void {
  if (response.req.complete) return;
  if (!response.headersSent) socket.write('HTTP/1.1 408 Request Timeout\r\nconnection: close\r\n\r\n');
  socket.destroy();
}

/** The body of an upload, which may take any time, as long as it keeps coming. */
export async function* patiently(request: IncomingMessage, signal: AbortSignal): AsyncIterable<Uint8Array> {
  const timer = watches.get(request.socket)?.timer;
  for await (const piece of request.iterator({ destroyOnReturn: false })) {
    signal.throwIfAborted();
    timer?.refresh();
    yield piece;
  }
}
