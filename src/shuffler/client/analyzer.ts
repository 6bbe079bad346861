import { checkName } from '../../support/names.js';
import type { Randomize } from '../format/values.js';
import type { AnalyzerConfig, Days, RotateOptions } from './options.js';
import { loadOptions, type Session } from './session.js';

interface InBucket {
  /** As `2030-01-31`. */
  day: string;
  crowd: string;
}

export interface ReceivedReport<Value = unknown> extends InBucket {
  value: Value;
}

export interface ReportCount<Value = unknown> extends ReceivedReport<Value> {
  /** For a randomized topic this is an estimate, and may be negative. */
  count: number;
  /** For a randomized topic: the true count is within this of the estimate, 95 times in 100. */
  margin?: number;
  /** For a randomized topic: how many reports gave this value. */
  observed?: number;
}

export interface PrivacyLevel extends InBucket {
  release: string;
  reports: number;
  epsilon: number;
  delta: number;
}

export interface AnalyzerTopic {
  name: string;
  /** Reports that were counted, and those that could not be opened. */
  reports: number;
  setAside: number;
  randomize?: Randomize;
}

/** Opens and counts the reports that shufflers release. It never sees a sender. */
export class Analyzer {
  readonly #session: Session;

  /** @internal */
  constructor(session: Session) {
    this.#session = session;
  }

  /** Declares a topic, or changes the settings given. They are stored. */
  configure(topic: string, config?: AnalyzerConfig): Promise<void> {
    return this.#session.gate.pass(async () => {
      const { readAnalyzerConfig } = await loadOptions();
      await this.#session.analyzer.configure(readAnalyzerConfig(topic, config));
    });
  }

  /** What senders must pin as `keys.analyzer`. */
  publicKey(): Promise<string> {
    return this.#session.gate.pass(async () => (await this.#session.analyzer.getKey({})).publicKey);
  }

  /** Gives the new public key. */
  rotateKey(options?: RotateOptions): Promise<string> {
    return this.#session.gate.pass(async () => {
      const { readRotation } = await loadOptions();
      return (await this.#session.analyzer.rotateKey(readRotation(options))).publicKey;
    });
  }

  topics(): Promise<AnalyzerTopic[]> {
    return this.#session.gate.pass(async () =>
      (await this.#session.analyzer.listTopics({})).topics.map(({ randomize, ...topic }) =>
        randomize ? { ...topic, randomize: JSON.parse(randomize) } : topic,
      ),
    );
  }

  /** In the order of day, crowd and value. */
  counts<Value = unknown>(topic: string, days?: Days): Promise<ReportCount<Value>[]> {
    return this.#session.gate.pass(async () => {
      const { readDays } = await loadOptions();
      const counts = await gather(this.#session.analyzer.listCounts(readDays(topic, days, 'counts()')));
      return counts.map(({ day, crowd, json, ...figures }) => ({ day, crowd, value: JSON.parse(json), ...figures }));
    });
  }

  /** The privacy level that shuffling reached in each release. A topic that isn't randomized has none. */
  privacy(topic: string, days?: Days): Promise<PrivacyLevel[]> {
    return this.#session.gate.pass(async () => {
      const { readDays } = await loadOptions();
      return gather(this.#session.analyzer.listPrivacy(readDays(topic, days, 'privacy()')));
    });
  }

  /** In the order received. */
  async *reports<Value = unknown>(topic: string): AsyncIterable<ReceivedReport<Value>> {
    for await (const { day, crowd, json } of this.#list(topic, false))
      yield { day, crowd, value: JSON.parse(json ?? '') };
  }

  /** The reports that could not be opened, or held no valid value. */
  async *setAside(topic: string): AsyncIterable<InBucket & { sealed: Uint8Array }> {
    for await (const { day, crowd, sealed } of this.#list(topic, true))
      yield { day, crowd, sealed: new Uint8Array(sealed ?? []) };
  }

  /** Ends a topic, and deletes its reports and counts. False if there was none. */
  remove(topic: string): Promise<boolean> {
    return this.#session.gate.pass(
      async () => (await this.#session.analyzer.remove({ topic: checkName('topic', topic) })).found,
    );
  }

  async *#list(topic: string, setAside: boolean) {
    this.#session.gate.check();
    for await (const { items } of this.#session.analyzer.listReports({ topic: checkName('topic', topic), setAside })) {
      yield* items;
    }
  }
}

async function gather<Item>(pages: AsyncIterable<{ items: Item[] }>): Promise<Item[]> {
  const all: Item[] = [];
  for await (const { items } of pages) all.push(...items);
  return all;
}
