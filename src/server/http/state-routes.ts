import { State } from '../../generated/waybill/v1/state_pb.js';
import { Watch } from '../../state/client/watch.js';
import type { EntryMessage, KeyWrite } from '../../state/messages.js';
import { formatStamp } from '../../state/stamps.js';
import { demand, WaybillError } from '../../support/errors.js';
import { Gate } from '../../support/gate.js';
import { limits } from '../../support/limits.js';
import { quote } from '../../support/names.js';
import { check, options, positiveDuration } from '../../support/options.js';
import type { FrontDesk } from '../front-desk.js';
import type { Visit } from '../visit.js';
import { payloadOf, readFiles, showFiles, withPayloads } from './bodies.js';
import { fileHelp } from './job-query.js';
import type { Route } from './route.js';
import { anyValue, emptyObject, entryPage, objectOf, stateEntry } from './shapes.js';

const putQuery = options({ ttl: positiveDuration });
const matchHelp = 'A key expression. Default **.';

function showEntry(entry: EntryMessage): string {
  const { key, expiresAt, files } = entry;
  const facts = {
    key,
    stamp: formatStamp(entry),
    expiresAt: expiresAt && new Date(expiresAt),
    files: files && showFiles(files),
  };
  return withPayloads(facts, { value: entry });
}

export function stateRoutes(desk: FrontDesk): Route[] {
  const path = '/v1/state/*';
  return [
    {
      method: 'PUT',
      path,
      summary: 'Set a key. The body is its value.',
      query: { ttl: 'Delete it after this long, such as 10m.', file: fileHelp },
      takes: anyValue,
      gives: emptyObject,
      maxBodyBytes: limits.maxValueBytes,
      async handle(incoming) {
        const { file, ...query } = incoming.query;
        const write: KeyWrite = {
          key: incoming.params['*'],
          ...payloadOf(incoming),
          ttlMs: check(putQuery, query, 'The query').ttl,
        };
        if ((write.json ?? write.bytes) === undefined) {
          throw new WaybillError('INVALID_PAYLOAD', 'The body is the value, and is empty. Send null for no data.');
        }
        if (file !== undefined) write.files = readFiles(file);
        await desk.call(State.method.write, { writes: [write] }, incoming.visit);
        return '{}';
      },
    },
    {
      method: 'GET',
      path,
      summary: 'Read a key.',
      gives: stateEntry,
      async handle({ visit, params: { '*': key } }) {
        const [entry] = (await desk.call(State.method.get, { keys: [key] }, visit)).entries;
        if (!entry) throw new WaybillError('NOT_FOUND', `There is no key ${quote(key)}.`);
        return showEntry(entry);
      },
    },
    {
      method: 'DELETE',
      path,
      summary: 'Delete a key.',
      gives: emptyObject,
      handle: ({ visit, params: { '*': key } }) =>
        desk.call(State.method.write, { writes: [{ key }] }, visit).then(() => '{}'),
    },
    {
      method: 'GET',
      path: '/v1/state',
      summary: 'List a page of keys, or with watch, get their values and then their changes, one a line.',
      query: { match: matchHelp, afterKey: 'The last key of the page before.', watch: 'If true, watch.' },
      gives: entryPage,
      async handle({ visit, query: { match = '**', afterKey = '', watch } }) {
        demand(watch === undefined || typeof watch === 'boolean', 'watch is true or false');
        const request = { expression: String(match), afterKey: String(afterKey) };
        const { entries, more } = await desk.call(State.method.list, request, visit);
        if (watch !== true) return `{"entries":[${entries.map(showEntry)}],"more":${more}}`;
        return {
          status: 200,
          headers: { 'content-type': 'application/x-ndjson' },
          body: watchLines(desk, visit, request.expression),
        };
      },
    },
    {
      method: 'DELETE',
      path: '/v1/state',
      summary: 'Delete the keys that match.',
      query: { match: 'A key expression. Required.' },
      gives: objectOf({ deleted: { type: 'integer' } }),
      handle: async ({ visit, query: { match = '' } }) =>
        JSON.stringify(await desk.call(State.method.deleteMatching, { expression: String(match) }, visit)),
    },
  ];
}

async function* watchLines(desk: FrontDesk, visit: Visit, expression: string): AsyncIterable<Uint8Array> {
  // The desk logs the calls that fail.
  const session = { state: desk.clientFor('state', visit), gate: new Gate(), holdings: new Set<never>(), report() {} };
  // The headers leave with the first bytes, and a first change may be long in coming.
  yield Buffer.from('\n');
  yield* new Watch(session, expression, visit.signal, (entry) => {
    const type = (entry.json ?? entry.bytes) === undefined ? 'delete' : 'put';
    return Buffer.from(`{"type":"${type}",${showEntry(entry).slice(1)}\n`);
  });
}
