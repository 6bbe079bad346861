import { Schedules } from '../../generated/waybill/v1/schedules_pb.js';
import { readSchedule, toScheduleRecord } from '../../queue/client/schedules.js';
import { unknownScheduleError } from '../../queue/errors.js';
import type { FrontDesk } from '../front-desk.js';
import { payloadOf, withPayloads } from './bodies.js';
import { fromQuery, runQuery } from './job-query.js';
import type { Route } from './route.js';
import { anyValue, emptyObject, nextTick, schedulePage } from './shapes.js';

export function scheduleRoutes(desk: FrontDesk): Route[] {
  const path = '/v1/queues/:queue/schedules';
  return [
    {
      method: 'PUT',
      path: `${path}/:name`,
      summary: "Store a schedule. The body, if any, is each job's payload.",
      query: {
        cron: 'A cron expression. Give this or every.',
        timezone: 'An IANA name, for cron. Default UTC.',
        every: 'An interval, such as 10m.',
        missed: 'For ticks that passed while nothing ran: once (the default), all or skip.',
        overlap: "If false, a tick is skipped while the last one's job has not ended.",
        jitter: 'Delay each job by a random time up to this.',
        ...runQuery,
      },
      takes: anyValue,
      gives: nextTick,
      async handle(incoming) {
        const { visit, params, query } = incoming;
        const { job, ...schedule } = await readSchedule(params.name, fromQuery(query), undefined);
        const { json, bytes } = payloadOf(incoming);
        const request = { queue: params.queue, ...schedule, job: (json ?? bytes) ? { ...job, json, bytes } : job };
        return JSON.stringify({ nextAt: new Date((await desk.call(Schedules.method.set, request, visit)).nextAt) });
      },
    },
    {
      method: 'GET',
      path,
      summary: 'List a page of schedules, in name order. The page after the last is empty.',
      query: { afterName: 'The last name of the page before.' },
      gives: schedulePage,
      async handle({ visit, params: { queue }, query: { afterName = '' } }) {
        const { schedules } = await desk.call(Schedules.method.list, { queue, afterName: String(afterName) }, visit);
        const items = schedules.map(({ job, ...rest }) => withPayloads(toScheduleRecord(rest), { data: job }));
        return `{"schedules":[${items}]}`;
      },
    },
    {
      method: 'DELETE',
      path: `${path}/:name`,
      summary: 'Remove a schedule. The jobs that it has added stay.',
      gives: emptyObject,
      async handle({ visit, params: { queue, name } }) {
        const { changed } = await desk.call(Schedules.method.delete, { queue, name }, visit);
        if (changed === 0) throw unknownScheduleError(queue, name);
        return '{}';
      },
    },
  ];
}
