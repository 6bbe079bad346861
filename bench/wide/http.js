import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createReadStream, createWriteStream } from 'node:fs';
import { Agent, request } from 'node:http';
import { createInterface } from 'node:readline';
import { Readable } from 'node:stream';
import { buffer, json } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { callers, count } from '../callers.js';

/** The routes that are made for curl, and the JSON gateway where there is none. */
export function httpDoor({ httpUrl, token }) {
  const agent = new Agent({ keepAlive: true });

  async function send(method, path, body, headers) {
    const sending = request(httpUrl + encodeURI(path), {
      method,
      agent,
      headers: { authorization: `Bearer ${token}`, ...headers },
    });
    if (body instanceof Readable) body.pipe(sending);
    else sending.end(body instanceof Uint8Array ? body : JSON.stringify(body));
    const [response] = await once(sending, 'response');
    if (response.statusCode >= 300) throw new Error(`${path}: ${await buffer(response)}`);
    return response;
  }
  const call = async (...args) => json(await send(...args));
  const gateway = (method, message) => call('POST', `/waybill.v1.${method}`, message);
  const jobs = (queue) => `/v1/queues/${queue}/jobs`;
  const newJob = (data, more) => ({ id: randomUUID(), json: JSON.stringify(data), ...more });
  const putBytes = async (bytes) => (await call('PUT', '/v1/blobs', bytes)).id;

  /** `read` gives a page's length, and the cursor of the next if there is one. */
  async function countPages(read) {
    let total = 0;
    for (let cursor; ;) {
      const [length, next] = await read(cursor);
      total += length;
      if (!next) return total;
      cursor = next;
    }
  }

  async function workEach(queue, total, settle) {
    for (let left = total; left > 0;) {
      const { jobs: claimed } = await call('POST', `/v1/queues/${queue}/claim?max=${callers}`);
      await Promise.all(claimed.map(settle));
      left -= claimed.length;
    }
  }

  return {
    add(queue, data, { dedupe, debounce, ...rest } = {}) {
      const query = { ...rest, ...(dedupe && { dedupe: dedupe.id }) };
      if (debounce) Object.assign(query, { debounce: debounce.id, delay: debounce.delay });
      return call('POST', `${jobs(queue)}?${new URLSearchParams(query)}`, data);
    },
    addMany: (queue, records) => gateway('Queues/Add', { queue, jobs: records.map((data) => newJob(data)) }),
    addNew: (queue, records) =>
      gateway('Queues/Add', { queue, jobs: records.map((data) => newJob(data, { dedupe: String(data.n) })) }),
    addFlow(queue, [whole, ...parts]) {
      const inputs = parts.map((data) => newJob(data));
      const last = newJob(whole, { after: { ids: inputs.map(({ id }) => id) } });
      return gateway('Queues/AddFlow', { parts: [{ queue, jobs: [...inputs, last] }] });
    },
    work: (queue, total, { fail } = {}) =>
      workEach(queue, total, async ({ id, token, hasInputs }) => {
        if (hasInputs) await call('GET', `${jobs(queue)}/${id}/inputs`);
        await call('POST', `${jobs(queue)}/${id}/${fail ? 'fail' : 'complete'}?token=${token}`, 0);
      }),
    getJob: (queue, id) => call('GET', `${jobs(queue)}/${id}`),
    result: (queue, id) => call('GET', `${jobs(queue)}/${id}?wait=1m`),
    cancelJob: (queue, id) => gateway('Queues/Cancel', { queue, id }),
    counts: (queue) => gateway('Queues/Describe', { queue }),
    listJobs: (queue) =>
      countPages(async (after) => {
        const page = await gateway('Queues/List', { queue, state: 'waiting', after });
        return [page.jobs.length, page.next.length > 0 && page.next];
      }),
    manage: (queue, action, state) => gateway(`Queues/${action[0].toUpperCase()}${action.slice(1)}`, { queue, state }),
    schedule: (queue, name, cron) =>
      call('PUT', `/v1/queues/${queue}/schedules/${name}?cron=${cron}&timezone=Asia/Tokyo`),
    listSchedules: (queue) =>
      countPages(async (after = '') => {
        const { schedules } = await call('GET', `/v1/queues/${queue}/schedules?afterName=${after}`);
        return [schedules.length, schedules.at(-1)?.name];
      }),

    assign: (pool, key) => gateway('Pools/Assign', { pool, wishes: [{ key }] }),
    lookup: (pool, key) => gateway('Pools/Lookup', { pool, keys: [key] }),
    elect: (name) => gateway('Elections/Stand', { name, ticket: randomUUID(), forMs: 3_600_000 }),
    async usePermit(name, value) {
      const { secret } = await gateway('Permits/Issue', { name, json: JSON.stringify(value), ttlMs: 60_000 });
      await gateway('Permits/Redeem', { name, secret });
    },
    async useChecksum(family, key) {
      await gateway('Checksums/Set', { family, key, checksum: 'c0ffee', ttlMs: 86_400_000 });
      await gateway('Checksums/Get', { family, key });
    },
    createToken: (name) => gateway('Tokens/Create', { name, allow: { add: ['a'] } }),

    putFile: (path) => putBytes(createReadStream(path, { highWaterMark: 2 ** 20 })),
    saveFile: async (id, path) =>
      pipeline(await send('GET', `/v1/blobs/${id}`), createWriteStream(path, { flush: true })),
    putBytes,
    readBytes: async (id, range) =>
      buffer(await send('GET', `/v1/blobs/${id}`, undefined, range && { range: `bytes=${range.start}-${range.end}` })),
    deleteBlob: (id) => call('DELETE', `/v1/blobs/${id}`),
    addWithFile: async (queue, bytes) => call('POST', `${jobs(queue)}?file=input=${await putBytes(bytes)}`, null),

    put: (key, value) => call('PUT', `/v1/state/${key}`, value),
    putMany: (entries) =>
      gateway('State/Write', { writes: entries.map(({ key, value }) => ({ key, json: JSON.stringify(value) })) }),
    get: (key) => call('GET', `/v1/state/${key}`),
    listKeys: (match) =>
      countPages(async (after = '') => {
        const { entries, more } = await call('GET', `/v1/state?match=${match}&afterKey=${after}`);
        return [entries.length, more && entries.at(-1).key];
      }),
    deleteKeys: (match) => call('DELETE', `/v1/state?match=${match}`),
    async seeChanges(match, wanted, cause) {
      const input = await send('GET', `/v1/state?match=${match}&watch=true`);
      // The first line is empty.
      await Promise.all([count(createInterface({ input }), wanted + 1), cause()]);
      input.destroy();
    },

    submit: (envelope) => call('POST', '/v1/reports', envelope),
  };
}
