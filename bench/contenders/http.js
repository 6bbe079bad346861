import { connect as connectSocket } from 'node:net';

/** Requests are written ready-made on plain sockets, so that the client is not what is measured. */
export function connect({ httpUrl, token }) {
  const idle = [];
  const open = () => connectSocket(new URL(httpUrl).port, '127.0.0.1').setNoDelay();
  return {
    add(data) {
      const body = JSON.stringify(data);
      const socket = idle.pop() ?? open();
      socket.write(
        `POST /v1/queues/bench/jobs HTTP/1.1\r\nhost: bench\r\nauthorization: Bearer ${token}\r\n` +
          `content-type: application/json\r\ncontent-length: ${body.length}\r\n\r\n${body}`,
      );
      return new Promise((resolve, reject) => {
        socket.once('data', (reply) => {
          idle.push(socket);
          if (reply.latin1Slice(9, 12) === '201') resolve();
          else reject(new Error(String(reply)));
        });
      });
    },
    close() {},
  };
}
