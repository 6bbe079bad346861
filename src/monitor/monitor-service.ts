import type { Database } from '../db/database.js';
import type { Monitor } from '../generated/waybill/v1/monitor_pb.js';
import { settingsOf } from '../queue/rules/settings.js';
import { canSee, deniedError, type Implementation } from '../support/service.js';
import { listDisks, type Storage } from './disks.js';
import { blobTotalsOf } from './rules/blob-totals.js';
import { locateJob } from './rules/briefs.js';
import { readHistory } from './rules/history.js';
import { listRelatives } from './rules/relatives.js';
import { searchJobs } from './rules/search.js';
import { survey } from './rules/survey.js';
import { listTimetable } from './rules/timetable.js';
import { listPools, listProcesses, ownedKeys, stickyKeys } from './rules/workers.js';

export function monitorService(db: Database, storage: Storage): Implementation<typeof Monitor> {
  return {
    survey: (_, { caller }) => db.read((tx) => survey(tx, caller)),
    getSettings: ({ queue }) => db.read((tx) => settingsOf(tx, queue)),
    readHistory: (request, { caller }) => db.read((tx) => readHistory(tx, caller, request)),

    searchJobs: (request) => searchJobs(db, request),
    locateJob: ({ id }, { caller }) => db.read(async (tx) => ({ queue: await locateJob(tx, caller, id) })),
    listRelatives: (request, { caller }) => db.read((tx) => listRelatives(tx, caller, request)),
    listTimetable: (request, { caller }) => db.read((tx) => listTimetable(tx, caller, request)),

    listProcesses: (_, { caller }) => db.read(async (tx) => ({ processes: await listProcesses(tx, caller) })),
    listStickyKeys: ({ queue, clientId, after }) => db.read((tx) => stickyKeys(tx, queue, clientId, after)),
    listPools: (_, { caller }) => db.read(async (tx) => ({ pools: await listPools(tx, caller) })),
    listOwnedKeys: ({ pool, worker, after }) => db.read((tx) => ownedKeys(tx, pool, worker, after)),

    async listDisks(_, { caller }) {
      if (!canSee(caller, '**')) throw deniedError(caller.name, "inspect on '**'");
      return { disks: await listDisks(storage) };
    },

    sumBlobs: blobTotalsOf(db),
  };
}
