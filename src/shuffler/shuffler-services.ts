import type { Intake as IntakeService } from '../generated/waybill/local/intake_pb.js';
import type { Releases, Shuffler } from '../generated/waybill/v1/shuffler_pb.js';
import { demand, WaybillError } from '../support/errors.js';
import { batchLimits } from '../support/limits.js';
import { checkName } from '../support/names.js';
import type { Caller, Implementation } from '../support/service.js';
import type { Receive } from './analyzer/receive.js';
import { checkBatch, checkEnvelopeSize } from './checks.js';
import type { ShufflerContext } from './context.js';
import { checkSealed } from './format/contents.js';
import { findRelease } from './hold/releases.js';
import { describeTopic } from './hold/tallies.js';
import { Intake, withMark } from './intake.js';
import { markOf } from './marks.js';
import { anyone, type ReleaseBatch } from './messages.js';
import { continueRemoval } from './removal.js';
import { beginRemoval, configureShuffler } from './rules/configure.js';
import { keyMethods } from './rules/keys.js';
import { readShuffled, readTopics, unknownTopic } from './rules/topics.js';

/** The longest chain that a report may pass through. */
const maxShufflers = 4;

interface Services {
  shuffler: Implementation<typeof Shuffler>;
  releases: Implementation<typeof Releases>;
  intake: Implementation<typeof IntakeService>;
}

export function shufflerServices(context: ShufflerContext, receive: Receive, scrub: () => Promise<unknown>): Services {
  const { db, hold } = context;
  const intake = new Intake(context);

  async function finishRemoval(topic: string): Promise<void> {
    while (await continueRemoval(context, topic));
  }

  /** Reports that go round a loop are refused in the end, and so stay with a shuffler, which says why. */
  async function shuffleAgain(batch: ReleaseBatch, caller: Caller): Promise<void> {
    const { topic, crowd, day, release, reports } = batch;
    const hops = Math.max(batch.hops, 1);
    if (hops >= maxShufflers) {
      throw new WaybillError(
        'FORWARDING_LOOP',
        `These reports have passed through ${hops} shufflers, so they must be going round a loop. Send them to an analyzer.`,
      );
    }
    const own = await (await hold.open()).read((tx) => tx.first(findRelease, { topic, release }));
    demand(!own, "This shuffler is its own destination. Give its analyzer's URL");
    reports.forEach(checkSealed);
    const marked = reports.map((body) => withMark({ topic, crowd, day, body }, hops));
    await intake.accept(marked, { caller, hops });
  }

  return {
    shuffler: {
      ...keyMethods(db, 'shuffler'),

      async submit({ envelopes, origin, sentToday }, { caller }) {
        const most = caller.name === anyone ? 1 : batchLimits.items;
        demand(envelopes.length > 0 && envelopes.length <= most, `Send at least one envelope, and at most ${most}`);
        envelopes.forEach(checkEnvelopeSize);
        await intake.submit(envelopes, { caller, origin, sentToday });
        return {};
      },

      async configure(change) {
        await finishRemoval(checkName('topic', change.topic));
        await db.write((tx) => configureShuffler(tx, change));
        return {};
      },

      async remove({ topic }) {
        const found = await db.write((tx) => beginRemoval(tx, topic));
        await finishRemoval(topic);
        if (found) await scrub();
        return { found };
      },

      async listTopics() {
        const topics = await db.read(readShuffled);
        if (topics.length === 0) return { topics: [] };
        return {
          topics: await (await hold.open()).read((tx) => Promise.all(topics.map((one) => describeTopic(tx, one)))),
        };
      },
    },

    releases: {
      async deliver(batch, { caller }) {
        checkBatch(batch);
        const [row] = await db.read((tx) => readTopics(tx, [batch.topic]));
        if (!row) throw unknownTopic('analyzer', batch.topic);
        await (row.analyzer ? receive(batch) : shuffleAgain(batch, caller));
        return {};
      },
    },

    intake: {
      async describe() {
        const topics = await db.read(readShuffled);
        return {
          public: topics.some((topic) => topic.public),
          origins: topics.flatMap(({ origins }) => origins.items),
        };
      },

      async accept({ topic, observations, sentToday }) {
        const reports = observations.map(({ identity, ...rest }) => {
          const report = { ...rest, topic };
          return { ...report, mark: identity && markOf(report, identity) };
        });
        await intake.accept(reports, { caller: { name: anyone }, cobalt: true, sentToday });
        return {};
      },
    },
  };
}
