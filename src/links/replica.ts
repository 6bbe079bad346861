import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Rule } from '../db/transaction.js';
import { readEntries, type StampRange } from '../state/rules/by-stamp.js';
import { readNode } from '../state/rules/node.js';
import { readChanges, toMessage, weightOfEntry } from '../state/rules/read.js';
import { buildScope } from '../state/rules/scopes.js';
import { isProvisional } from '../state/rules/write.js';
import type { EntryRow, NodeRow } from '../state/tables.js';
import { Bell } from '../support/bell.js';
import { batchLimits } from '../support/limits.js';
import { onAbort, pause } from '../support/signals.js';
import { type Channel, carries } from './channels.js';
import { compareClocks, confirmClockWith, nowOf } from './clocks.js';
import type { LinkContext } from './context.js';
import { expect } from './errors.js';
import type { PushRequest } from './messages.js';
import type { Peer } from './peer.js';
import type { Connection } from './wire/connection.js';
import { checkEntry } from './wire/peer-checks.js';

/** Small, so that a link that is often cut still gets somewhere. */
const pushBytes = 64 * 1024;
const pushesAtOnce = 28;
/** A push with this many entries is one of many. It waits while more keep coming, so that a commit writes each page once for many. */
const [bulkEntries, gatheredEntries] = [100, 4000];
const rangesAtOnce = 500;

interface Read {
  entries: EntryRow[];
  node: NodeRow;
}

/** What both ends of a link do with entries: push their own changes as they come, send what is lacking, and take the other's. */
export class Replica {
  readonly context: LinkContext;
  readonly connection: Connection;
  readonly channels: Channel[];
  /** How many entries have been pushed, either way. */
  moved = 0;
  /** The other node's id. */
  readonly #peer: string;
  readonly #pushes = new Set<Promise<void>>();
  readonly #advanced = new Bell();
  /** The changes up to this one have been pushed, or are left to anti-entropy. */
  #cursor = 0;
  #storedSeq = 0;
  #gathering: Promise<void> | undefined;

  constructor({ context, connection, channels, node }: Peer) {
    this.context = context;
    this.connection = connection;
    this.channels = channels;
    this.#peer = node;
    onAbort(connection.signal, this.#advanced.ring);
  }

  /** The changes up to this one have been pushed and stored, or are left to anti-entropy. */
  get storedSeq(): number {
    if (this.#pushes.size === 0) this.#storedSeq = this.#cursor;
    return this.#storedSeq;
  }

  async start(): Promise<void> {
    const { db } = this.context;
    await confirmClockWith(this.context, this.connection);
    for (const { scope } of this.channels) await buildScope(db, scope, this.connection.signal);
    this.#cursor = (await db.read(readNode)).seq;
    this.#pushChanges().catch(this.connection.end);
  }

  /** Resolves once the changes made so far have been pushed and stored, and gives the last one's number. */
  async flush(): Promise<number> {
    const { seq } = await this.context.db.read(readNode);
    for (; this.#cursor < seq; this.connection.signal.throwIfAborted()) await this.#advanced.wait();
    await Promise.all(this.#pushes);
    return seq;
  }

  /** Sends a channel's entries in some ranges, if they may go that way. Gives how many were news. */
  async give(channel: Channel, runs: StampRange[]): Promise<number> {
    const tally = { applied: 0 };
    for (let start = 0; start < runs.length && channel.gives; start += rangesAtOnce) {
      for (let ranges = runs.slice(start, start + rangesAtOnce); ranges.length > 0; await nextTurn()) {
        const { entries, rest } = await this.#readConfirmed(async (tx) => ({
          ...(await readEntries(tx, channel, ranges)),
          node: await readNode(tx),
        }));
        await this.#send(entries, tally);
        ranges = rest;
      }
    }
    await Promise.all(this.#pushes);
    return tally.applied;
  }

  async take({ now: theirs, entries }: PushRequest): Promise<{ count: number }> {
    const now = await this.noteTime(theirs);
    expect(entries.length <= batchLimits.items, 'fewer entries');
    for (const entry of entries) {
      checkEntry(entry, now);
      expect(carries(this.channels, 'takes', entry.key), 'only keys that the link may carry this way');
    }
    this.moved += entries.length;
    if (entries.length >= bulkEntries) this.#gathering ??= this.#gather();
    await this.#gathering;
    return { count: await this.context.merge({ source: this.#peer, entries }) };
  }

  async #gather(): Promise<void> {
    for (let [start, seen] = [this.moved, 0]; this.moved > seen && this.moved - start < gatheredEntries; await pause(1))
      seen = this.moved;
    this.#gathering = undefined;
  }

  /** Gives this node's time. If the other's looks wrong, its message may only have been slow, so it is asked again. */
  async noteTime(theirs: number): Promise<number> {
    const now = await nowOf(this.context);
    if (!(Math.abs(now - theirs) <= this.context.maxSkewMs)) await compareClocks(this.context, this.connection);
    return now;
  }

  async #pushChanges(): Promise<void> {
    const peer = this.#peer;
    const isDue = ({ key, node, source }: EntryRow) =>
      source !== peer && node !== peer && carries(this.channels, 'gives', key);
    const dueOf = <Changes extends Read>(changes: Changes) => ({ ...changes, entries: changes.entries.filter(isDue) });

    for (;;) {
      const next = dueOf(await this.context.feed.after(this.#cursor, this.connection.signal));
      const { entries, to } = await this.#readConfirmed(async (tx) => dueOf(await readChanges(tx, this.#cursor)), next);
      await this.#send(entries);
      this.connection.signal.throwIfAborted();
      this.#cursor = to;
      this.#advanced.ring();
      if (to < next.node.seq) await nextTurn();
    }
  }

  /** Reads again after the clock has been confirmed, until none of the entries has a stamp that may yet be lowered. */
  async #readConfirmed<Result extends Read>(rule: Rule<Result>, first?: Result): Promise<Result> {
    for (let given = first; ; given = undefined) {
      const read = given ?? (await this.context.db.read(rule));
      if (!read.entries.some((entry) => isProvisional(entry, read.node))) return read;
      await confirmClockWith(this.context, this.connection);
    }
  }

  /** Resolves once the last of them is on its way. */
  async #send(entries: EntryRow[], tally = { applied: 0 }): Promise<void> {
    for (let start = 0, end = 0; start < entries.length; start = end) {
      for (let bytes = 0; end < entries.length && end - start < batchLimits.items && bytes < pushBytes;) {
        bytes += weightOfEntry(entries[end++] as EntryRow);
      }
      while (this.#pushes.size >= pushesAtOnce) await this.#pushes.values().next().value;

      const request = { now: await nowOf(this.context), entries: entries.slice(start, end).map(toMessage) };
      const push = this.connection.call('push', request).then(({ count }) => {
        tally.applied += count;
        this.#pushes.delete(push);
      });
      push.catch(this.connection.end);
      this.#pushes.add(push);
      this.moved += end - start;
    }
  }
}
