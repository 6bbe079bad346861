import { Blobs, toBlobRecord } from '../../blobs/client/blobs.js';
import { download } from '../../blobs/client/download.js';
import { PendingFiles } from '../../blobs/client/pending-files.js';
import { Uploader } from '../../blobs/client/uploader.js';
import { checkIdOrName } from '../../blobs/names.js';
import { strideBytes } from '../../blobs/sizes.js';
import { Blobs as Service } from '../../generated/waybill/v1/blobs_pb.js';
import { Work } from '../../generated/waybill/v1/queue_pb.js';
import { onDeadline } from '../../queue/hold.js';
import { demand } from '../../support/errors.js';
import { Gate } from '../../support/gate.js';
import { maxInt32 } from '../../support/limits.js';
import { check, options, wholeNumber } from '../../support/options.js';
import type { FrontDesk } from '../front-desk.js';
import type { Visit } from '../visit.js';
import { planDownload } from './downloads.js';
import type { Incoming, Route } from './route.js';
import { anyBytes, blobPage, emptyObject, objectOf, storedBlob } from './shapes.js';

/** A download's reader may be slow, so little is read ahead of it. */
const readBytes = 1024 * 1024;

const heldQuery = options({ token: wholeNumber(1, maxInt32) }).required();

/** Files as plain bytes. For these the server is the client that cuts and hashes. */
export function blobRoutes(desk: FrontDesk): Route[] {
  /** Its calls count against the token as `bytes`. */
  function sessionOf(visit: Visit, bytes: number) {
    visit.hold(bytes);
    const session = {
      blobs: desk.clientFor('blobs', visit),
      chunkThreads: desk.chunkThreads,
      gate: new Gate(),
      readBytes,
    };
    return { ...session, uploader: new Uploader(session) };
  }

  function receiving({ visit, headers }: Incoming) {
    desk.authorize(Service.method.putSmall, visit);
    demand(!headers['content-range'], "A part of a file can't be stored. Send all of it, with no Content-Range");
    return sessionOf(visit, Math.min(Number(headers['content-length'] ?? Infinity), strideBytes));
  }

  const put = {
    method: 'PUT',
    takes: anyBytes,
    gives: storedBlob,
    status: 201,
    streamsBody: true,
    async handle(incoming: Incoming) {
      const session = receiving(incoming);
      const options = { name: incoming.params.blob };
      return JSON.stringify(await new Blobs(session, session.uploader).put(incoming.stream, options));
    },
  } as const;

  return [
    { ...put, path: '/v1/blobs', summary: 'Store the body, until it is deleted.' },
    { ...put, path: '/v1/blobs/:blob', summary: 'Store the body under a name, until it is deleted.' },
    {
      method: 'GET',
      path: '/v1/blobs/:blob',
      summary: 'Download a blob, by its id or name. It honours Range, If-Range and If-None-Match.',
      gives: anyBytes,
      contentType: 'application/octet-stream',
      async handle({ visit, params, headers, method }) {
        const nothing = { blob: checkIdOrName(params.blob), offset: 0, length: 0, first: false };
        const blob = await desk.call(Service.method.read, nothing, visit);
        const { range, ...reply } = planDownload(headers, blob, params.blob);
        if (!range || method === 'HEAD') return reply;

        const session = sessionOf(visit, Math.min(range.end - range.start, 4 * readBytes));
        return { ...reply, body: await begun(download(session, blob.id, { ...range, signal: visit.signal })) };
      },
    },
    {
      method: 'DELETE',
      path: '/v1/blobs/:blob',
      summary: "Remove this token's reference to a blob.",
      gives: objectOf({ removed: { type: 'boolean' } }),
      handle: async ({ visit, params }) =>
        JSON.stringify(
          await desk.call(Service.method.delete, { blob: checkIdOrName(params.blob), everyone: false }, visit),
        ),
    },
    {
      method: 'GET',
      path: '/v1/blobs',
      summary: 'List a page of blobs.',
      query: { afterId: 'The next of the page before.' },
      gives: blobPage,
      async handle({ visit, query: { afterId = '' } }) {
        const { blobs, next } = await desk.call(Service.method.list, { afterId: String(afterId) }, visit);
        return JSON.stringify({ blobs: blobs.map(toBlobRecord), next: next || undefined });
      },
    },
    {
      method: 'PUT',
      path: '/v1/queues/:queue/jobs/:id/files/:name',
      summary: 'Attach the body to a claimed job.',
      query: { token: 'The token that came with the claim. Required.' },
      takes: anyBytes,
      gives: emptyObject,
      streamsBody: true,
      async handle(incoming) {
        const { visit, params, query, stream } = incoming;
        const hold = {
          queue: params.queue,
          id: params.id,
          clientId: onDeadline,
          ...check(heldQuery, query, 'The query'),
        };
        desk.authorize(Work.method.attach, visit, hold);
        const pendingFiles = new PendingFiles();
        const file = pendingFiles.add({ [params.name]: stream }, 'The path')?.items[0];
        await pendingFiles.send(receiving(incoming), () => desk.call(Work.method.attach, { ...hold, file }, visit));
        return '{}';
      },
    },
  ];
}

/** Waits for the first piece, so that an early failure can still be answered as one. */
async function begun(pieces: AsyncGenerator<Uint8Array>): Promise<AsyncIterable<Uint8Array>> {
  const first = await pieces.next();
  return (async function* () {
    if (!first.done) yield first.value;
    yield* pieces;
  })();
}
