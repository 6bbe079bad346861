import { once } from 'node:events';
import { connect, createServer } from 'node:net';

/**
 * A TCP proxy to the loopback port that `portOf` gives, if it gives one. `inspect` sees each chunk, with the
 * direction and a note that lasts for its connection. It may answer 'cut' to end that connection, 'drop' to lose
 * the chunk, or a number of milliseconds to hold back those that follow.
 */
export async function listenAsProxy(portOf, inspect = () => {}) {
  const sockets = new Set();
  const server = createServer((client) => {
    const port = portOf();
    if (port === undefined) return client.destroy();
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

  function cutAll() {
    for (const socket of sockets) socket.destroy();
  }
  function close() {
    server.close();
    cutAll();
  }
  return { port: server.address().port, cutAll, close };
}
