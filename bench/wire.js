import { once } from 'node:events';
import { connect, createServer } from 'node:net';

/**
 * A proxy to a loopback port that counts bytes. Given `delayMs` and `bytesPerSecond`, it is a slow link with an
 * endless buffer. While `cutEvery` is set, it cuts a connection after that many bytes and loses what it holds.
 */
export async function startWire(port, { delayMs = 0, bytesPerSecond = Infinity } = {}) {
  const wire = { bytes: 0, bytesUp: 0, cuts: 0, cutEvery: Infinity };

  function carry(from, to, line) {
    const queue = [];
    let freeAt = 0;
    function deliver() {
      while (queue[0]?.at <= performance.now()) to.write(queue.shift().chunk);
      if (queue[0]) setTimeout(deliver, queue[0].at - performance.now());
    }
    from.on('error', () => {}).on('close', () => setTimeout(() => to.destroy(), delayMs));
    from.on('data', (chunk) => {
      wire.bytes += chunk.length;
      if (from === line.near) wire.bytesUp += chunk.length;
      line.bytes += chunk.length;
      if (line.bytes > wire.cutEvery) {
        wire.cuts += Number(!line.near.destroyed);
        for (const socket of [from, to]) socket.destroy();
      } else if (delayMs === 0) to.write(chunk);
      else {
        freeAt = Math.max(freeAt, performance.now()) + (1000 * chunk.length) / bytesPerSecond;
        if (queue.push({ chunk, at: freeAt + delayMs }) === 1) deliver();
      }
    });
  }

  const server = createServer({ noDelay: true }, (near) => {
    const [far, line] = [connect({ port, host: '127.0.0.1', noDelay: true }), { near, bytes: 0 }];
    carry(near, far, line);
    carry(far, near, line);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  return Object.assign(wire, { port: server.address().port });
}
