import { setImmediate as nextTurn } from 'node:timers/promises';
import { hasCode, WaybillError } from '../support/errors.js';
import { concat } from '../support/groups.js';
import { type Admit, admitterOf, type Provenance, roomFor, topicsOf } from './admission.js';
import type { ShufflerContext } from './context.js';
import { totalLength } from './format/bytes.js';
import { type SealedReport, unpackReports } from './format/contents.js';
import { type Arrival, storeArrivals } from './hold/store.js';
import { markOf } from './marks.js';
import { type Open, Opener } from './opener.js';
import { readKeys } from './rules/keys.js';
import { readShuffled } from './rules/topics.js';

export type Marked = SealedReport & { mark?: string };

interface Submission {
  envelopes: Uint8Array[];
  provenance: Provenance;
  reports: Marked[];
  resolve(): void;
  reject(error: unknown): void;
}

/** Some 128 envelopes of one report. More would make a commit that jobs notice. */
const groupBytes = 72_000;

export function withMark(report: SealedReport, hops?: number): Marked {
  return Object.assign(report, { mark: markOf(report, report.body, hops) });
}

/** Opens and stores envelopes. Those that arrive while one group is being opened are the next, and share a commit. */
export class Intake {
  readonly #context: ShufflerContext;
  readonly #opener = new Opener('shuffler');
  readonly #waiting: Submission[] = [];
  #working = false;

  constructor(context: ShufflerContext) {
    this.#context = context;
  }

  submit(envelopes: Uint8Array[], provenance: Provenance): Promise<void> {
    return new Promise((resolve, reject) => {
      this.#waiting.push({ envelopes, provenance, reports: [], resolve, reject });
      if (!this.#working) void this.#work();
    });
  }

  /** Stores reports that have come without an envelope, all or none. */
  async accept(reports: Marked[], provenance: Provenance): Promise<void> {
    await this.#store(reports, provenance, await this.#admitterFor(reports));
  }

  async #work(): Promise<void> {
    this.#working = true;
    while (this.#waiting.length > 0) {
      await nextTurn();
      const group = this.#nextGroup();
      await this.#take(group).catch((error) => {
        for (const { reject } of group) reject(error);
      });
    }
    this.#working = false;
  }

  #nextGroup(): Submission[] {
    let bytes = 0;
    const last = this.#waiting.findIndex(({ envelopes }) => {
      bytes += totalLength(envelopes);
      return bytes >= groupBytes;
    });
    return this.#waiting.splice(0, last + 1 || this.#waiting.length);
  }

  /** It doesn't wait for the commit, so the next group is opened meanwhile. */
  async #take(group: Submission[]): Promise<void> {
    const open = this.#opener.using(await this.#context.db.read((tx) => readKeys(tx, 'shuffler')));
    const opened: Submission[] = [];
    for (const submission of group) {
      try {
        for (const envelope of submission.envelopes) submission.reports.push(...(await unseal(envelope, open)));
        opened.push(submission);
      } catch (error) {
        submission.reject(error);
      }
    }
    const admit = await this.#admitterFor(concat(opened.map(({ reports }) => reports)));
    for (const { reports, provenance, resolve, reject } of opened)
      this.#store(reports, provenance, admit).then(resolve, reject);
  }

  #admitterFor(reports: Marked[]): Promise<Admit> {
    return this.#context.db.read(async (tx) => admitterOf(await readShuffled(tx, topicsOf(reports)), tx.now));
  }

  async #store(reports: Marked[], provenance: Provenance, admit: Admit): Promise<void> {
    const { hops = 0, sentToday = 0 } = provenance;
    const arrivals = reports.map((report): Arrival => {
      const { topic, crowd, day, body, mark } = report;
      const settings = admit(report, provenance);
      return { topic, crowd, day, body, mark, settings, hops, room: roomFor(settings, sentToday) };
    });
    await (await this.#context.hold.open()).writeMerged(storeArrivals, arrivals);
  }
}

async function unseal(envelope: Uint8Array, open: Open): Promise<Marked[]> {
  const contents = await open(envelope);
  try {
    if (contents) return unpackReports(contents).map((report) => withMark(report));
  } catch (error) {
    if (hasCode(error, 'INVALID_ARGUMENT', 'TOO_LARGE')) throw error;
  }
  throw new WaybillError(
    'INVALID_ARGUMENT',
    "This is not an envelope that this shuffler can open. Make it with seal(), and this shuffler's present key.",
  );
}
