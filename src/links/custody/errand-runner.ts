import { Turnstile } from '../../support/turnstile.js';
import { toTrouble } from '../errors.js';
import type { Peer } from '../peer.js';
import { answerErrand, type Errand, takeErrands } from '../rules/errands.js';
import { topics } from '../tables.js';
import type { Seeker } from './seeker.js';

const errandsAtOnce = 16;

/** Fetches from a peer what any of this node's processes has asked its connection for. */
export async function runErrands({ context, connection, hold }: Peer, seeker: Seeker): Promise<never> {
  const turns = new Turnstile(errandsAtOnce);

  async function run(id: string, errand: Errand): Promise<void> {
    const result = await seeker.seek(errand).then(
      (found) => ({ found }),
      (error) => ({ found: false, trouble: toTrouble(error) }),
    );
    // Whoever waits sees for itself that the connection has ended, and asks the next one.
    if (result.found || !connection.signal.aborted) await context.db.write((tx) => answerErrand(tx, id, result));
  }

  for (;;) {
    await context.errands.wait(topics.errandPosted, hold.connection, connection.signal);
    for (const [id, errand] of await context.db.write((tx) => takeErrands(tx, hold.connection))) {
      turns.pass(() => run(id, errand)).catch(connection.end);
    }
  }
}
