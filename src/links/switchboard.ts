import type { Database } from '../db/database.js';
import { displacedError } from './errors.js';
import { type Hold, noteTally } from './rules/holds.js';
import type { Connection } from './wire/connection.js';

const tallyMs = 1000;

interface Line extends Hold {
  /** This node's last change that the other side is known to have. */
  sentSeq(): number;
  noted: Connection['tally'];
}

/** An engine's live connections. It keeps their records up to date, all in one commit. */
export class Switchboard {
  readonly #db: Database;
  readonly #lines = new Map<Connection, Line>();
  #timer: NodeJS.Timeout | undefined;

  constructor(db: Database) {
    this.#db = db;
  }

  add(connection: Connection, hold: Hold, sentSeq = () => 0): void {
    for (const [older, { id }] of this.#lines) if (id === hold.id) older.end(displacedError());
    this.#lines.set(connection, { ...hold, sentSeq, noted: { bytesSent: 0, bytesReceived: 0, bytesSaved: 0 } });
    // A link notices for itself that the database is away.
    this.#timer ??= setInterval(() => this.flush().catch(() => {}), tallyMs).unref();
  }

  async remove(connection: Connection): Promise<void> {
    const line = this.#lines.get(connection);
    if (!line) return;
    this.#lines.delete(connection);
    if (this.#lines.size === 0) {
      clearInterval(this.#timer);
      this.#timer = undefined;
    }
    await this.#note([[connection, line]]);
  }

  /** With `all`, it also looks at those that have been silent. */
  flush(all = false): Promise<void> {
    return this.#note(
      [...this.#lines].filter(([{ tally }, { noted }]) => all || tally.bytesReceived > noted.bytesReceived),
    );
  }

  async #note(lines: [Connection, Line][]): Promise<void> {
    if (lines.length === 0) return;
    const tallies = lines.map(([{ tally, heardAt }, line]) => {
      const { id, connection, noted, sentSeq } = line;
      line.noted = { ...tally };
      const since = {
        bytesSent: tally.bytesSent - noted.bytesSent,
        bytesReceived: tally.bytesReceived - noted.bytesReceived,
        bytesSaved: tally.bytesSaved - noted.bytesSaved,
      };
      return { id, connection, ...since, silentMs: Math.ceil(performance.now() - heardAt), sentSeq: sentSeq() };
    });
    const held = await this.#db.write((tx) => Promise.all(tallies.map((tally) => noteTally(tx, tally))));
    for (const [index, [connection]] of lines.entries()) if (!held[index]) connection.end(displacedError());
  }
}
