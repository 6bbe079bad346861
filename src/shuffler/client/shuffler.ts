import { Batcher } from '../../support/batcher.js';
import { checkName } from '../../support/names.js';
import type { RotateOptions, ShufflerConfig } from './options.js';
import { copyEnvelope, loadOptions, type Session } from './session.js';

export interface ShufflerTopic {
  name: string;
  /** Absent if its releases go to this node's own analyzer. */
  url?: string;
  public: boolean;
  threshold: number;
  nextReleaseAt: Date;
  /** Rounded down to a multiple of the threshold plus the noise, so it gives no small bucket away. */
  waiting: number;
  /** Reports that are in a release and not yet delivered, those delivered, and those given up. */
  releasing: number;
  released: number;
  abandoned: number;
  /** Why a release is waiting for another try. */
  lastError?: string;
}

/** Takes sealed reports, waits for a crowd, and releases them in random order. It can't read them. */
export class Shuffler {
  readonly #session: Session;
  readonly #submissions: Batcher<Uint8Array, undefined>;

  /** @internal */
  constructor(session: Session) {
    this.#session = session;
    const send = (envelopes: Uint8Array[]) => session.shuffler.submit({ envelopes }).then(() => []);
    this.#submissions = new Batcher(send, ({ length }) => length, { rightsDiffer: true });
  }

  /** Declares a topic, or changes the settings given. They are stored. */
  configure(topic: string, config: ShufflerConfig): Promise<void> {
    return this.#session.gate.pass(async () => {
      const { readShufflerConfig } = await loadOptions();
      await this.#session.shuffler.configure(readShufflerConfig(topic, config));
    });
  }

  /** Resolves once all the envelope's reports are on disk. One that has come before counts once. */
  submit(envelope: Uint8Array): Promise<void> {
    return this.#session.gate.pass(() => this.#submissions.submit(copyEnvelope(envelope)));
  }

  /** What senders need as `keys.shuffler`. */
  publicKey(): Promise<string> {
    return this.#session.gate.pass(async () => (await this.#session.shuffler.getKey({})).publicKey);
  }

  /** Gives the new public key. */
  rotateKey(options?: RotateOptions): Promise<string> {
    return this.#session.gate.pass(async () => {
      const { readRotation } = await loadOptions();
      return (await this.#session.shuffler.rotateKey(readRotation(options))).publicKey;
    });
  }

  topics(): Promise<ShufflerTopic[]> {
    return this.#session.gate.pass(async () =>
      (await this.#session.shuffler.listTopics({})).topics.map((topic) => ({
        ...topic,
        nextReleaseAt: new Date(topic.nextReleaseAt),
      })),
    );
  }

  /** Ends a topic, and destroys the reports that it holds. False if there was none. */
  remove(topic: string): Promise<boolean> {
    return this.#session.gate.pass(
      async () => (await this.#session.shuffler.remove({ topic: checkName('topic', topic) })).found,
    );
  }
}
