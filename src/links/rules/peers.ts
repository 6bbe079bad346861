import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { type LinkRow, statement } from '../tables.js';

/** No peer has this number. */
const noJobs = 0;

const insertGone = statement((db, $: Params<{ peer: number; node: string }>) =>
  db.insertInto('gonePeers').values({ peer: $.peer, node: $.node }),
);

const mintPeer = statement((db, $: Params<{ node: string }>) =>
  db.insertInto('peerNumbers').values({ node: $.node }).returning('peer'),
);

const selectOtherUrl = statement((db, $: Params<Pick<LinkRow, 'id' | 'node'>>) =>
  db
    .selectFrom('links')
    .select(['id', 'peer'])
    .where('node', '=', $.node)
    .where('instance', 'is', null)
    .where('peer', 'is not', null)
    .where('id', '<>', $.id),
);

const giveUpPeer = statement((db, $: Params<{ id: string }>) =>
  db.updateTable('links').set({ peer: null, connection: null }).where('id', '=', $.id),
);

/** A node that is dialled keeps its jobs at a new URL. Another node at the old URL takes them over. */
export async function numberPeer(
  tx: Transaction,
  link: Pick<LinkRow, 'id' | 'node' | 'instance'>,
  before?: Pick<LinkRow, 'peer' | 'node'>,
) {
  const moved = link.instance === null ? await tx.first(selectOtherUrl, link) : undefined;
  // The copies that the old node had confirmed are gone with it.
  if (before && before.node !== link.node) noteGone(tx, { peer: moved ? before.peer : noJobs, node: before.node });
  if (!moved) return (before?.peer ?? (await tx.first(mintPeer, { node: link.node as string }))?.peer) as number;
  tx.run(giveUpPeer, moved);
  return moved.peer as number;
}

export function noteGone(tx: Transaction, { peer, node }: Pick<LinkRow, 'peer' | 'node'>): void {
  if (peer !== null && node !== null) tx.run(insertGone, { peer, node });
}
