import type { DescService } from '@bufbuild/protobuf';
import type { Analyzer } from '../../src/generated/waybill/v1/analyzer_pb.js';
import type { Blobs } from '../../src/generated/waybill/v1/blobs_pb.js';
import type { Links } from '../../src/generated/waybill/v1/links_pb.js';
import type { Monitor } from '../../src/generated/waybill/v1/monitor_pb.js';
import type { Pools } from '../../src/generated/waybill/v1/pools_pb.js';
import type { Queues } from '../../src/generated/waybill/v1/queue_pb.js';
import type { Schedules } from '../../src/generated/waybill/v1/schedules_pb.js';
import type { State } from '../../src/generated/waybill/v1/state_pb.js';
import { WaybillError } from '../../src/support/errors.js';
import type { Input, Output } from '../../src/support/service.js';
import { Store } from '../lib/store.js';
import type { Json, Token } from './messages.js';

type Gateway<Service extends DescService> = {
  [Name in keyof Service['method']]: (
    request: Partial<Json<Input<Service['method'][Name]>>>,
  ) => Promise<Json<Awaited<Output<Service['method'][Name]>>>>;
};

const patienceMs = 60_000;

/** Who is signed in. Null for nobody, and undefined until that is known. */
export const viewer = new Store<Token | null | undefined>(undefined);

async function send(path: string, body: object): Promise<Response> {
  const response = await fetch(path, {
    method: 'POST',
    headers: { 'content-type': 'application/vnd.waybill+json' },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(patienceMs),
  }).catch(unanswered);
  if (response.ok) return response;
  const { code = 'UNAVAILABLE', message } = await response.json().catch(() => ({}));
  if (code === 'UNAUTHENTICATED') viewer.set(null);
  throw new WaybillError(code, message ?? `The server answered ${response.status}.`);
}

function unanswered(): never {
  throw new WaybillError('UNAVAILABLE', "The server doesn't answer. Check that it is running, and your connection.");
}

export async function post<Reply>(path: string, body: object = {}): Promise<Reply> {
  return (await send(path, body)).json().catch(unanswered);
}

/** The gateway gives a stream as one reply a line. */
export async function* stream<Reply>(path: string, body: object): AsyncIterable<Reply> {
  const reader = (await send(path, body)).body?.pipeThrough(new TextDecoderStream()).getReader();
  try {
    for (let rest = ''; ;) {
      const piece = (await reader?.read().catch(unanswered))?.value;
      if (piece === undefined) return;
      const lines = (rest + piece).split('\n');
      rest = lines.pop() ?? '';
      for (const line of lines) if (line) yield JSON.parse(line);
    }
  } finally {
    await reader?.cancel().catch(() => {});
  }
}

/** A service of the public JSON gateway. Only its types come from the proto files, so they add nothing to the page. */
function gateway<Service extends DescService>(name: string): Gateway<Service> {
  return new Proxy({} as Gateway<Service>, {
    get: (_, method: string) => (request: object) =>
      post(`api/waybill.v1.${name}/${method.replace(/^./, (first) => first.toUpperCase())}`, request),
  });
}

export const api = {
  analyzer: gateway<typeof Analyzer>('Analyzer'),
  blobs: gateway<typeof Blobs>('Blobs'),
  links: gateway<typeof Links>('Links'),
  monitor: gateway<typeof Monitor>('Monitor'),
  pools: gateway<typeof Pools>('Pools'),
  queues: gateway<typeof Queues>('Queues'),
  schedules: gateway<typeof Schedules>('Schedules'),
  state: gateway<typeof State>('State'),
};

export const downloadUrl = (blobId: string) => `api/v1/blobs/${encodeURIComponent(blobId)}`;
