import type { Database } from '../../db/database.js';
import type { Analyzer } from '../../generated/waybill/v1/analyzer_pb.js';
import { canSee, type Implementation } from '../../support/service.js';
import { checkDays } from '../checks.js';
import { privacyLevel } from '../format/randomized-response.js';
import { configureAnalyzer } from '../rules/configure.js';
import { keyMethods } from '../rules/keys.js';
import { readTopics } from '../rules/topics.js';
import { corrected } from './correct.js';
import { readReports, readTallied } from './read.js';
import { analyzedOf, readAnalyzed, removeAnalyzed } from './topics.js';

export function analyzerService(db: Database): Implementation<typeof Analyzer> {
  const settingsOf = (topic: string) => db.read((tx) => readAnalyzed(tx, topic));

  return {
    ...keyMethods(db, 'analyzer'),

    async configure(change) {
      await db.write((tx) => configureAnalyzer(tx, change));
      return {};
    },

    remove: async ({ topic }) => ({ found: await removeAnalyzed(db, topic) }),

    async listTopics(_, { caller }) {
      const rows = (await db.read(readTopics)).filter(({ name, analyzer }) => analyzer && canSee(caller, name));
      return {
        topics: rows.map((row) => ({
          ...{ name: row.name, reports: row.counted, setAside: row.setAside },
          randomize: analyzedOf(row).randomization?.text,
        })),
      };
    },

    async *listCounts(request) {
      checkDays(request);
      const { randomization } = await settingsOf(request.topic);
      const tallied = readTallied(db, 'values', request);
      if (randomization) for await (const items of corrected(tallied, randomization)) yield { items };
      else for await (const page of tallied) yield { items: page.map(({ key, ...row }) => ({ ...row, json: key })) };
    },

    async *listPrivacy(request) {
      checkDays(request);
      const { randomization, delta } = await settingsOf(request.topic);
      if (!randomization) return;
      for await (const page of readTallied(db, 'releases', request)) {
        yield {
          items: page.map(({ day, crowd, key: release, count: reports }) => ({
            ...{ day, crowd, release, reports, delta },
            epsilon: privacyLevel({ reports, epsilon: randomization.epsilon, delta }),
          })),
        };
      }
    },

    async *listReports({ topic, setAside }) {
      await settingsOf(topic);
      for await (const items of readReports(db, topic, setAside)) yield { items };
    },
  };
}
