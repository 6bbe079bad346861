import type { Context } from '../db/part.js';
import type { Schedules } from '../generated/waybill/v1/schedules_pb.js';
import type { Implementation } from '../support/service.js';
import { deleteSchedule, listSchedules, setSchedule } from './rules/schedules.js';

export function schedulesService({ db }: Context): Implementation<typeof Schedules> {
  return {
    set: (request, { caller }) => db.write(async (tx) => ({ nextAt: await setSchedule(tx, caller, request) })),
    list: ({ queue, afterName }) => db.read(async (tx) => ({ schedules: await listSchedules(tx, queue, afterName) })),
    delete: ({ queue, name }) => db.write(async (tx) => ({ changed: Number(await deleteSchedule(tx, queue, name)) })),
  };
}
