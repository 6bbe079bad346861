import pg from 'pg';
import type { RemoteNotice } from '../driver.js';

/** The longest delay that a missed notification causes. */
const pollMs = 2000;
const maxTopicsPerSend = 100;
const anyTopic = '';

/** Every open Waybill shares this lock on its schema, `$1`, which is how `waybill copy` knows of it. */
export const presenceKey = "hashtextextended('waybill open ' || $1, 0)";
const announce = `select pg_backend_pid() as pid, pg_try_advisory_lock_shared(${presenceKey})`;

/** Carries notices between processes by LISTEN and NOTIFY, with polling behind it. */
export class Notifier {
  readonly #config: pg.ClientConfig;
  readonly #channel: string;
  readonly #hear: RemoteNotice;
  readonly #poller: NodeJS.Timeout;
  #client: pg.Client | undefined;
  #sending: Promise<unknown> | undefined;

  constructor(config: pg.ClientConfig, channel: string, hear: RemoteNotice) {
    this.#config = config;
    this.#channel = channel;
    this.#hear = hear;
    this.#connect();
    this.#poller = setInterval(() => {
      if (!this.#client) this.#connect();
      hear(undefined);
    }, pollMs);
  }

  /** NOTIFY takes a lock on the whole server, so it is sent apart from the commit that it tells of. */
  publish(topics: string[]): void {
    const sent = topics.length > maxTopicsPerSend ? [anyTopic] : topics;
    this.#sending = this.#client
      ?.query('select pg_notify($1, topic) from unnest($2::text[]) as topic', [this.#channel, sent])
      .catch(() => {});
  }

  async close(): Promise<void> {
    clearInterval(this.#poller);
    await this.#sending;
    await this.#client?.end();
  }

  /** Failures here are not reported: polling covers for them, and transactions report an outage. */
  #connect(): void {
    const client = new pg.Client(this.#config);
    const drop = () => {
      if (this.#client === client) this.#client = undefined;
      void client.end();
    };
    let ownProcess: number | undefined;
    client.on('error', drop).on('notification', ({ processId, payload }) => {
      if (processId !== ownProcess) this.#hear(payload === anyTopic ? undefined : payload);
    });

    this.#client = client;
    client
      .connect()
      .then(async () => {
        await client.query(`listen ${pg.escapeIdentifier(this.#channel)}`);
        ownProcess = (await client.query(announce, [this.#channel])).rows[0].pid;
        this.#hear(undefined);
      })
      .catch(drop);
  }
}
