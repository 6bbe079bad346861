import { Analyzer as CobaltAnalyzer } from '../generated/cobalt/analyzer/analyzer_pb.js';
import { Releases, Shuffler } from '../generated/waybill/v1/shuffler_pb.js';
import { WaybillError } from '../support/errors.js';
import { withTimeout } from '../support/signals.js';
import { toMetadata } from './cobalt.js';
import type { CallOut, Connection } from './context.js';
import { defaultTimeoutMs, isHttp, targetOf } from './destination.js';
import { httpConnection, type Post } from './http-connection.js';
import type { DestinationMessage, ReleaseBatch } from './messages.js';

// How batches and envelopes cross the network. A connection is made for one dispatch, and knows only its destination.

export function releaseConnection(to: DestinationMessage, callOut: CallOut): Connection<ReleaseBatch> {
  if (isHttp(to)) return connectionTo(to, async () => httpConnection(to), toPost);
  const method = to.cobalt ? CobaltAnalyzer.method.addObservations : Releases.method.deliver;
  const encode = (batch: ReleaseBatch) =>
    to.cobalt ? { metaData: toMetadata(batch), encryptedObservation: batch.reports } : batch;
  return connectionTo(to, () => callOut(targetOf(to), method), encode);
}

export function envelopeConnection(to: DestinationMessage, callOut: CallOut): Connection<Uint8Array> {
  if (!isHttp(to)) {
    const encode = (envelope: Uint8Array) => ({ envelopes: [envelope] });
    return connectionTo(to, () => callOut(targetOf(to), Shuffler.method.submit), encode);
  }
  const url = to.url.replace(/(\/v1\/reports|\/)?$/, '/v1/reports');
  const encode = (body: Uint8Array) => ({ headers: { 'content-type': 'application/octet-stream' }, body });
  return connectionTo(to, async () => httpConnection({ ...to, url }), encode);
}

/** The JSON form of a ReleaseBatch. Base64 needs no escaping, and JSON.stringify would take long to find that out. */
function toPost({ reports, ...rest }: ReleaseBatch): Post {
  const texts = reports.map((report) =>
    Buffer.from(report.buffer, report.byteOffset, report.length).toString('base64'),
  );
  return {
    headers: { 'content-type': 'application/json', 'idempotency-key': `${rest.release}-${rest.offset}` },
    body: `${JSON.stringify(rest).slice(0, -1)},"reports":["${texts.join('","')}"]}`,
  };
}

/** It connects in its first send, so that a connection that can't be made is a failed try like any other. */
function connectionTo<Message, Sent>(
  { timeoutMs = defaultTimeoutMs }: DestinationMessage,
  connect: () => Promise<Connection<Sent>>,
  encode: (message: Message) => NoInfer<Sent>,
): Connection<Message> {
  const reason = () => new WaybillError('TIMEOUT', `The destination gave no answer within ${timeoutMs} ms.`);
  let connecting: Promise<Connection<Sent>> | undefined;
  return {
    async send(message, signal) {
      connecting ??= connect();
      const connection = await connecting;
      return withTimeout({ timeoutMs, signal, reason }, (limit) => connection.send(encode(message), limit));
    },
    close: () => void connecting?.then((connection) => connection.close()).catch(() => {}),
  };
}
