import type { DescMethod } from '@bufbuild/protobuf';
import { Antri } from '../../generated/antri/antri_pb.js';
import { Queues } from '../../generated/waybill/v1/queue_pb.js';
import { anyToken } from '../../queue/hold.js';
import { WaybillError } from '../../support/errors.js';
import { isId } from '../../support/ids.js';
import { limits } from '../../support/limits.js';
import type { Input, Output } from '../../support/service.js';
import { loadCodecs } from '../../support/wire.js';
import { completeAllow } from '../../tokens/messages.js';
import { settleJobs, takeJobs } from '../deadline-work.js';
import type { FrontDesk } from '../front-desk.js';
import type { Listener } from '../listener.js';
import type { Settings } from '../options.js';
import type { Visit } from '../visit.js';
import { addRoute } from './handle.js';
import { createGrpcServer, listen } from './listen.js';

type Methods = typeof Antri.method;
type Adapter = { [Name in keyof Methods]: (request: Input<Methods[Name]>, visit: Visit) => Output<Methods[Name]> };
type AntriSettings = NonNullable<Settings['antri']>;

/** Serves one queue to antri's clients. They send no token, and can do nothing but add to it and work it. */
export function listenAntri(desk: FrontDesk, antri: AntriSettings, settings: Settings): Promise<Listener> {
  const allow = completeAllow({ add: [antri.queue], work: [antri.queue] });
  // No token can have this name, so none can pass for the owner of these jobs.
  const bearer = { hash: '', token: { name: '#antri', admin: false, allow, issuedAt: 0 } };
  const server = createGrpcServer();
  const maxRequestBytes = 2 * limits.maxPayloadBytes;
  const codecOf = loadCodecs(Antri.methods);

  for (const [name, run] of Object.entries(createAdapter(desk, antri))) {
    const method = Antri.method[name as keyof Methods] as DescMethod;
    addRoute(server, desk, settings.requestTimeoutMs, {
      input: method.input,
      codec: codecOf(method),
      maxRequestBytes,
      admit: () => desk.visits.begin(bearer),
      run,
    });
  }
  // Its clients don't speak TLS unless they are made to, with certificates.
  return listen(server, antri.listen, settings.tls?.ca ? settings.tls : undefined);
}

function createAdapter(desk: FrontDesk, { queue, taskTimeoutMs }: AntriSettings): Adapter {
  return {
    async addTasks({ tasks }, visit) {
      refuseEmpty(
        'task',
        tasks.map(({ content }) => content),
      );
      const jobs = tasks.map(({ content, secondsFromNow }) => ({
        id: desk.mintId(),
        bytes: content,
        delayMs: secondsFromNow * 1000,
      }));
      await desk.call(Queues.method.add, { queue, jobs }, visit);
      return { result: true };
    },

    async getTasks({ maxN }, visit) {
      const order = { queue, take: Math.min(maxN, 1000), deadlineMs: taskTimeoutMs, endless: true };
      // Setting up a wait costs as much as a claim, and a busy queue needs none.
      for (let waitMs = 0; maxN > 0; waitMs = 60_000) {
        const tasks = (await takeJobs(desk, visit, { ...order, waitMs })).map(({ id, json, bytes, attempt }) => ({
          key: id,
          content: bytes ?? Buffer.from(json as string),
          retryNumber: attempt - 1,
        }));
        if (tasks.length > 0) return { tasks };
      }
      return { tasks: [] };
    },

    async commitTasks({ keys }, visit) {
      refuseEmpty('key', keys);
      const ids = [...new Set(keys)].filter(isId);
      const refused = new Set(
        await settleJobs(
          desk,
          visit,
          queue,
          ids.map((id) => ({ id, token: anyToken })),
        ),
      );
      return { keys: ids.filter((id) => !refused.has(id)) };
    },
  };
}

function refuseEmpty(noun: string, items: { length: number }[]): void {
  if (items.length > 0 && items.every(({ length }) => length > 0)) return;
  throw new WaybillError('INVALID_ARGUMENT', `Send at least one ${noun}, and no empty one.`);
}
