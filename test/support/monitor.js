import { ManualClock } from './clock.js';
import { ServedPlace } from './targets.js';

/** A served node on a test's clock. `ask` calls its Monitor service over HTTP, and throws a refusal. */
export async function monitored(behind) {
  const clock = new ManualClock();
  const options = { clock, lease: '1d' };
  const place = await ServedPlace.start(behind, { grpc: false }, options);
  async function ask(method, json = {}, token = undefined) {
    const { status, body } = await place.http('POST', `/waybill.v1.Monitor/${method}`, { json, token });
    if (status !== 200) throw Object.assign(new Error(body.message), { name: 'WaybillError', code: body.code });
    return body;
  }
  return { place, clock, ask, node: place.node, restart: () => place.restart(options) };
}

/** Works all that is in `queue`, and then stops. */
export async function workOff(queue, handler = () => {}) {
  const worker = queue.work(handler, { concurrency: 8 });
  await queue.drained();
  await worker.close();
}
