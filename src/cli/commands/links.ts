import type { Command } from 'commander';
import { actionsOf, define } from './define.js';

const run = actionsOf(() => import('../links.js'));

export function defineLinks(program: Command): void {
  const links = define(program, 'links', "list this node's links, in both directions", 'waybill links').action(
    run('list'),
  );
  define(
    links,
    'forget <name>',
    'remove the record of a link, by its name or node id',
    'waybill links forget shop-7',
  ).action(run('forget'));
  define(links, 'renew-id', 'give this node a new id, as a copy of another needs', 'waybill links renew-id').action(
    run('renewId'),
  );
}
