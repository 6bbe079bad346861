import { hash } from 'node:crypto';
import { isWorthABase, keepBase, type Series } from '../../blobs/rules/bases.js';
import type { Cargo } from '../../queue/relay/messages.js';
import type { Peer } from '../peer.js';

type Way = 'in' | 'out';

export function seriesOf({ number }: Peer, way: Way, { queue, origin }: Cargo, name: string): Series {
  return { queue, name, route: hash('sha256', `${number} ${way} ${origin}`).slice(0, 32) };
}

/** Makes files that have just crossed the bases for the next of their series. */
export async function keepBases(peer: Peer, way: Way, cargo: Cargo[]): Promise<void> {
  const files = cargo.flatMap(
    (each) => each.files?.items.filter(isWorthABase).map((file) => ({ file, cargo: each })) ?? [],
  );
  if (files.length === 0) return;
  await peer.context.db.write(async (tx) => {
    for (const { file, cargo } of files)
      await keepBase(tx, seriesOf(peer, way, cargo, file.name), file.id, cargo.job, peer.reader.name);
  });
}
