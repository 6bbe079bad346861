import { type LinkRecord, WaybillError } from '../index.js';
import { formatBytes } from '../support/limits.js';
import { quote } from '../support/names.js';
import { briefly, type SharedFlags, withWaybill } from './target.js';
import { print, printable, table, toJson } from './terminal.js';

const header = 'name way node role status pending sent received saved state forward pull'.split(' ');

function toRow(link: LinkRecord): string[] {
  const { name, direction, node = '', role = '', connected, lastSeenAt, pending = '' } = link;
  const status = connected ? 'connected' : `down, seen ${lastSeenAt?.toISOString() ?? 'never'}`;
  const traffic = [link.bytesSent, link.bytesReceived, link.bytesSaved].map(formatBytes);
  const carried = [link.state, link.forward, link.pull].map((names) => names.join(' '));
  return [name, direction, node, role, status, pending.toLocaleString('en-US'), ...traffic, ...carried];
}

export async function list(flags: SharedFlags): Promise<void> {
  const links = await withWaybill(flags, briefly, (waybill) => waybill.links.list());
  if (flags.json) {
    const plain = links.map(({ lastError, ...link }) => ({
      ...link,
      lastError: lastError && { code: lastError.code, message: lastError.message },
    }));
    return print(toJson(plain));
  }
  if (links.length === 0) return print('No links.');

  await print(table(header, links.map(toRow)));
  for (const { name, lastError } of links) if (lastError) await print(printable(`${name}: ${lastError.message}`));
}

export async function forget(name: string, flags: SharedFlags): Promise<void> {
  if (!(await withWaybill(flags, briefly, ({ links }) => links.forget(name)))) {
    throw new WaybillError('NOT_FOUND', `There is no link with the name or node id ${quote(name)}.`);
  }
  return print(flags.json ? toJson({ forgotten: name }) : `Forgot ${printable(name)}.`);
}

export async function renewId(flags: SharedFlags): Promise<void> {
  const node = await withWaybill(flags, briefly, ({ links }) => links.renewNodeId());
  return print(flags.json ? toJson({ node }) : `This node's id is now ${node}.`);
}
