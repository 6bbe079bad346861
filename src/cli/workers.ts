import { briefly, type SharedFlags, withWaybill } from './target.js';
import { print, table, toJson } from './terminal.js';

export async function list(flags: SharedFlags & { pool?: string }): Promise<void> {
  const workers = await withWaybill(flags, briefly, ({ placement }) =>
    (flags.pool === undefined ? placement : placement.pool(flags.pool)).workers(),
  );
  if (flags.json) return print(toJson(workers));
  if (workers.length === 0) return print('No worker has joined this pool.');

  const rows = workers.map(({ id, url = '', group, deployment = '', available, load, keys, capacity, labels }) => [
    available ? id : `${id} (unavailable)`,
    url,
    group,
    deployment,
    capacity === undefined ? keys : `${keys}/${capacity}`,
    load,
    Object.entries(labels)
      .map((label) => label.join('='))
      .join(' '),
  ]);
  return print(table(['id', 'url', 'group', 'deployment', 'keys', 'load', 'labels'], rows));
}
