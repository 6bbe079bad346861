import type { Database } from '../db/database.js';
import { displacedError } from './errors.js';
import { type Hold, noteTally } from './rules/holds.js';
import type { Connection } from './wire/connection.js';

const tallyMs = 1000;

interface Live extends Hold {
  /** This node's last change that the other side is known to have. */
  sentSeq(): number;
  noted: Connection['tally'];
}

/** An engine's live connections. It keeps their records up to date, all in one commit. */
export class LiveConnections {
  readonly #db: Database;
  readonly #open = new Map<Connection, Live>();
  #timer: NodeJS.Timeout | undefined;

  constructor(db: Database) {
    this.#db = db;
  }

  add(connection: Connection, hold: Hold, sentSeq = () => 0): void {
    for (const [older, { id }] of this.#open) if (id === hold.id) older.end(displacedError());
    this.#open.set(connection, { ...hold, sentSeq, noted: { bytesSent: 0, bytesReceived: 0, bytesSaved: 0 } });
    // A link notices for itself that the database is away.
    this.#timer ??= setInterval(() => this.flush().catch(() => {}), tallyMs).unref();
  }

  async remove(connection: Connection): Promise<void> {
    const live = this.#open.get(connection);
    if (!live) return;
    this.#open.delete(connection);
    if (this.#open.size === 0) {
      clearInterval(this.#timer);
      this.#timer = undefined;
    }
    await this.#note([[connection, live]]);
  }

  /** With `all`, it also looks at those that have been silent. */
  flush(all = false): Promise<void> {
    return this.#note(
      [...this.#open].filter(([{ tally }, { noted }]) => all || tally.bytesReceived > noted.bytesReceived),
    );
  }

  async #note(some: [Connection, Live][]): Promise<void> {
    if (some.length === 0) return;
    const tallies = some.map(([{ tally, heardAt }, live]) => {
      const { id, connection, noted, sentSeq } = live;
      live.noted = { ...tally };
      const since = {
        bytesSent: tally.bytesSent - noted.bytesSent,
        bytesReceived: tally.bytesReceived - noted.bytesReceived,
        bytesSaved: tally.bytesSaved - noted.bytesSaved,
      };
      return { id, connection, ...since, silentMs: Math.ceil(performance.now() - heardAt), sentSeq: sentSeq() };
    });
    const held = await this.#db.write((tx) => Promise.all(tallies.map((tally) => noteTally(tx, tally))));
    for (const [index, [connection]] of some.entries()) if (!held[index]) connection.end(displacedError());
  }
}
