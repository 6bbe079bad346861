import { hash } from 'node:crypto';
import { nip77 } from 'nostr-tools';
import { timed } from '../workloads.js';

export function connect() {
  return {
    /** Its sets are in memory and sorted before the clock starts. Its messages are hex, and count as half their length. */
    async findDifferences({ keys, timeOf, lacks }) {
      const [client, server] = [0, 1].map((side) => {
        const storage = new nip77.NegentropyStorageVector();
        for (let n = 0; n < keys; n++)
          if (!lacks(side, n)) storage.insert(Math.floor(timeOf(n) / 1000), hash('sha256', `${n}`));
        storage.seal();
        return new nip77.Negentropy(storage, 2 ** 30);
      });

      const tally = { bytes: 0, roundTrips: 0, found: 0 };
      const [seconds] = await timed(() => reconcile(client, server, tally));
      return { seconds, kilobytes: tally.bytes / 1000, roundTrips: tally.roundTrips, found: tally.found };
    },
    close() {},
  };
}

/** The library has only the side that asks, so both ends are that. Neither then answers a list of ids with its own. */
function reconcile(client, server, tally) {
  const note = () => tally.found++;
  for (let [message, turn] = [client.initiate(), 0]; message; turn++) {
    tally.bytes += message.length / 2;
    if (turn % 2 === 0) tally.roundTrips++;
    message = (turn % 2 === 0 ? server : client).reconcile(message, note, note);
  }
}
