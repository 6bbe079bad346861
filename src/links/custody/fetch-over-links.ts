import { randomUUID } from 'node:crypto';
import type { Transaction } from '../../db/transaction.js';
import { watch } from '../../db/watch.js';
import { matchAny } from '../../state/keys.js';
import { byPreference, readSignposts } from '../../state/signposts.js';
import { abortError } from '../../support/errors.js';
import { pause } from '../../support/signals.js';
import type { LinkContext } from '../context.js';
import type { Trouble } from '../messages.js';
import { mentionsOfBlob } from '../rules/custody.js';
import { type Errand, type ErrandResult, postErrand, resultOfErrand, withdrawErrand } from '../rules/errands.js';
import { findLink, isConnected, isOutbound, selectLinks } from '../rules/records.js';
import { type LinkRow, topics } from '../tables.js';

/** How long a link that was cut during the search is waited for. It redials well within that. */
const patienceMs = 5000;
const lookAgainMs = 100;
const maxErrands = 64;

export interface Search {
  blob: string;
  /** The keys for which it may be fetched. */
  isWanted(key: string): boolean;
  /** Also asks the nodes that this one dials for the blob by its id alone. */
  byId?: boolean;
  /** It is here, and damaged. Any peer that may know of it is asked. */
  mend?: boolean;
  /** The nodes on whose behalf it is wanted. */
  passed?: string[];
}

interface Lead {
  name: string;
  link: LinkRow;
  errand: Errand;
}

/**
 * Gets a blob over this node's own links. It asks first those that the signposts name, and only
 * if none has it does it ask them to look further. `known` says whether any key refers to it.
 */
export async function fetchOverLinks(context: LinkContext, search: Search, signal: AbortSignal) {
  const tried = new Set<string>();
  let trouble: Trouble | undefined;
  for (let waitsUntil = 0; ;) {
    if (signal.aborted) throw abortError(signal);
    const { leads, known, now } = await context.db.read((tx) => findLeads(tx, search));
    const untried = tried.size < maxErrands ? leads.filter(({ name }) => !tried.has(name)) : [];
    const lead = untried.find(({ link }) => isConnected(link, now));
    if (!lead) {
      if (!untried.some(({ errand }) => errand.claim.key) || performance.now() > waitsUntil)
        return { found: false, known, trouble };
      await pause(lookAgainMs, signal);
      continue;
    }

    const result = await send(context, lead, signal);
    if (result?.found) return { found: true, known, trouble };
    if (result) tried.add(lead.name);
    else waitsUntil = performance.now() + patienceMs;
    trouble = result?.trouble ?? trouble;
  }
}

async function findLeads(tx: Transaction, { blob, isWanted, byId, mend, passed = [] }: Search) {
  const mentions = (await mentionsOfBlob(tx, blob)).filter(({ key }) => isWanted(key));
  const links = (await tx.all(selectLinks, {})).filter(({ node }) => node !== null && !passed.includes(node));
  const named = mentions.flatMap(({ signposts }) => readSignposts(signposts)).sort(byPreference);
  const order = [...named.map(({ node }) => node), ...mentions.map(({ source }) => source)];
  const placeOf = ({ node }: LinkRow) => (order.includes(node) ? order.indexOf(node) : order.length);
  links.sort((a, b) => placeOf(a) - placeOf(b) || b.role - a.role || Number(b.lastSeenAt) - Number(a.lastSeenAt));

  const [direct, further]: [Lead[], Lead[]] = [[], []];
  for (const link of links) {
    const carries = matchAny(JSON.parse(link.state));
    const keys = mentions
      .map(({ key }) => key)
      .filter(carries)
      .slice(0, 4);
    for (const key of mend || (byId && isOutbound(link)) ? [...keys, undefined] : keys) {
      const errand = { claim: { blob, key }, mend };
      direct.push({ name: `${link.id} ${key}`, link, errand });
      if (key !== undefined) further.push({ name: `further ${link.id} ${key}`, link, errand: { ...errand, passed } });
    }
  }
  return { leads: [...direct.slice(0, maxErrands / 2), ...further], known: mentions.length > 0, now: tx.now };
}

/** Undefined if the connection ended first. */
async function send(
  context: LinkContext,
  { link, errand }: Lead,
  signal: AbortSignal,
): Promise<ErrandResult | undefined> {
  const { db } = context;
  const id = randomUUID();
  await db.write((tx) => postErrand(tx, id, link.connection as string, errand));
  try {
    const { result } = await watch(context, [topics.errandDone(id), topics.answered], signal, () =>
      db.read(async (tx) => {
        const [result, present] = await Promise.all([resultOfErrand(tx, id), findLink(tx, link.id)]);
        const lasts = present?.connection === link.connection && isConnected(present, tx.now);
        return result || !lasts ? { result } : 1000;
      }),
    );
    return result;
  } finally {
    db.write((tx) => withdrawErrand(tx, id)).catch(() => {});
  }
}
