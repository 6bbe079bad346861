// What every actor needs to play its part. The campaign starts it with a script in its environment.
import { setTimeout as sleep } from 'node:timers/promises';
import { openHistory } from '../history.js';

export const script = JSON.parse(process.env.TORTURE_SCRIPT);
const history = openHistory(script.history, script.by);
export const { note } = history;

/** The package under test, which may be a broken copy. */
export const load = (path) => import(`${script.product}/dist/${path}`);

process.on('disconnect', () => process.exit(1));

/** A full disk counts as a fault only once somebody has run into it. */
function tellOf({ code }) {
  if (code === 'DISK_FULL') process.send({ tells: 'disk full' });
}

export function call(...args) {
  return history.call(...args).catch((error) => {
    tellOf(error);
    throw error;
  });
}

/** Passes over a call that a fault has failed. The history has it, and anything else ends the process. */
export function shrug(error) {
  if (error.name !== 'WaybillError') throw error;
}

export async function insist(type, work) {
  for (; ; await sleep(50)) {
    try {
      return await call(type, {}, work);
    } catch (error) {
      shrug(error);
    }
  }
}

export async function openNode() {
  const { open } = await load('index.js');
  const onError = (error) => {
    note('trouble', { code: error.code, message: error.message });
    tellOf(error);
  };
  return insist('open', () => open(script.url, { ...script.options, onError }));
}

/** Gives the port. */
export async function serveNode(waybill) {
  const { serve } = await load('server/index.js');
  // The server logs errors to stderr, and a fault causes many.
  const { pino } = await import('pino');
  const settings = { grpc: '127.0.0.1:0', http: false, logger: pino({ level: 'silent' }) };
  return Number(new URL((await insist('serve', () => serve(waybill, settings))).grpcUrl).port);
}

/** Does each step over and over, with its pause between. Gives the way to stop them. */
export function keepDoing(...steps) {
  let going = true;
  const loops = steps.map(async ([step, pauseMs]) => {
    for (; going; await sleep(pauseMs)) await step().catch(shrug);
  });
  return async () => {
    going = false;
    await Promise.all(loops);
  };
}

/** Says that the actor is ready, and from then on answers what the campaign asks. */
export function ready(answers, detail = {}) {
  process.on('message', async ({ asks, args }) => process.send({ tells: asks, detail: await answers[asks](...args) }));
  process.send({ tells: 'ready', detail });
}

/** False if `holds` has not come true within `patienceMs`. */
export async function eventually(holds, patienceMs = 90_000) {
  for (const endsAt = Date.now() + patienceMs; Date.now() < endsAt; await sleep(100)) {
    if (await holds().catch(shrug)) return true;
  }
  return false;
}

export const pick = (items) => items[Math.floor(Math.random() * items.length)];

let made = 0;
/** Text that no other call, in any process, gives. */
export const unique = () => `${script.by}/${++made}`;
