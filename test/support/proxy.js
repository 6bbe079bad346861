import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { onTestFinished } from 'vitest';

/**
 * A TCP proxy to a loopback port. `inspect` sees each chunk, with the direction and a note that
 * lasts for its connection, and may answer 'cut' to end that connection 'drop' to lose the chunk,
 * or a number of milliseconds to hold back those that follow.
 */
export async function startProxy(port, inspect = () => {}) {
  const sockets = new Set();
  const server = createServer((client) => {
    const upstream = connect(port, '127.0.0.1');
    const note = {};
    for (const [from, to, direction] of [
      [client, upstream, 'up'],
      [upstream, client, 'down'],
    ]) {
      sockets.add(from);
      from.setNoDelay().on('error', () => {});
      from.on('close', () => {
        sockets.delete(from);
        to.destroy();
      });
      from.on('data', (chunk) => {
        const verdict = inspect(chunk, direction, note);
        if (verdict === 'cut') from.destroy();
        else if (verdict !== 'drop') to.write(chunk);
        if (typeof verdict !== 'number') return;
        from.pause();
        setTimeout(() => from.resume(), verdict);
      });
    }
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');

  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return { port: server.address().port };
}
