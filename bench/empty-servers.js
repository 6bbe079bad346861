// An antri server and an HTTP route that store nothing: the most that grpc-js and Fastify can do here.
import { randomUUID } from 'node:crypto';
import { promisify } from 'node:util';
import { Server, ServerCredentials } from '@grpc/grpc-js';
import Fastify from 'fastify';
import { Antri } from './contenders/antri.js';

const tasks = Array.from({ length: 10 }, () => ({ key: randomUUID(), content: Buffer.alloc(1024, 1), retryNumber: 0 }));
const grpc = new Server({ 'grpc.enable_channelz': 0 });
grpc.addService(Antri.service, {
  AddTasks: (_, reply) => reply(null, { result: true }),
  GetTasks: (_, reply) => reply(null, { tasks }),
  CommitTasks: ({ request }, reply) => reply(null, request),
});
const port = await promisify(grpc.bindAsync.bind(grpc))('127.0.0.1:0', ServerCredentials.createInsecure());

const app = Fastify().post('/v1/queues/:queue/jobs', async (_, reply) => {
  reply.code(201);
  return { id: tasks[0].key };
});
const httpUrl = await app.listen({ host: '127.0.0.1', port: 0 });
console.log(JSON.stringify({ antriUrl: `grpc://127.0.0.1:${port}`, httpUrl, pid: process.pid }));
