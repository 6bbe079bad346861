import type { LinkRecord, Links } from '../../links/client/links.js';
import { hasCode, isRefusal } from '../../support/errors.js';
import { type Finding, orElse, problem, warning } from '../../support/findings.js';

export async function checkLinks(links: Links): Promise<Finding[]> {
  const all = await links.list();
  return orElse(all.map(judge), all.length > 0 ? 'Every link is connected.' : 'There are none.');
}

function judge({ name, direction, connected, lastSeenAt, lastError }: LinkRecord): Finding | undefined {
  if (connected) return undefined;
  const down = `The link ${direction === 'out' ? 'to' : 'from'} ${name} is down, and was ${
    lastSeenAt ? `last seen at ${lastSeenAt.toISOString()}` : 'never connected'
  }.`;
  const message = [down, lastError?.message].filter(Boolean).join(' ');
  const forget = 'If it is gone for good, remove it with `waybill links forget`.';

  // These don't pass by themselves.
  if (isRefusal(lastError)) return problem(message, `Give it a valid token from the other node. ${forget}`);
  if (hasCode(lastError, 'CLOCK_SKEW')) return problem(message, 'Compare `date` on the two nodes, and turn on NTP.');
  if (hasCode(lastError, 'LINK_REFUSED')) return problem(message, `Mend that, and it reconnects. ${forget}`);
  return warning(
    message,
    `Check that both nodes run, and the network between them. It catches up by itself. ${forget}`,
  );
}
