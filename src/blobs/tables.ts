import { type Generated, sql } from 'kysely';
import { statementsOn } from '../db/statement.js';

export interface ChunkRow {
  id: string;
  size: number;
  codec: number;
  pack: string;
  /** Its bytes in the pack, and their CRC-32. */
  start: number;
  length: number;
  crc: number;
  seal: string | null;
  /** 1 if they were last found to be wrong or missing, so that no put relies on them. */
  damaged: number;
}

export interface PackRow {
  id: string;
  /** A row comes before its pack is written and goes after it is deleted, so no pack is ever unaccounted for. */
  state: 'writing' | 'stored' | 'retired';
  bytes: number;
  chunks: number;
  /** The bytes that chunks still point to. */
  live: number;
  /** Until then collection leaves it to whoever is writing or repacking it. */
  restUntil: number;
}

export interface RefRow {
  /** What needs the blob, behind its kind: an owner that keeps it, a loan, a job or a key. */
  holder: string;
  name: string;
  /** Who may read the blob by this reference. */
  audience: string;
  blob: number;
  at: number;
  expiresAt: number | null;
}

/** A chunk of a blob, and of several places where it is in it, one. */
export interface Holding {
  chunk: string;
  blob: number;
  offset: number;
}

export interface BlobTables {
  /** An upload has its owner's key for it as its `id`, and no `size`. A blob that is being taken apart has no `id`. */
  blobs: {
    seq: Generated<number>;
    id: string | null;
    size: number | null;
    createdAt: number;
    accessedAt: number | null;
  };
  /** A blob's chunks, a page at a time. */
  blobRecipes: { blob: number; offset: number; size: number; recipe: Uint8Array };
  /** The way back from a chunk. */
  blobHoldings: Holding;
  /** What an upload will hold once it has sent the bytes. */
  blobWants: Holding;
  blobRefs: RefRow;
  /** `id` is the name, scoped to its owner. */
  blobNames: { id: string; blob: number };
  /** A blob that has lost a reference, and may have no other. */
  blobNudges: { seq: Generated<number>; blob: number };
  chunks: ChunkRow;
  packs: PackRow;
  packHolds: { id: string; until: number };
  /** Its one row names the file by which the store of this database's packs is known. */
  blobStore: { one: number; marker: string; beside: number };
}

export const { statement, bulk } = statementsOn<BlobTables>();

/** Spelled out in SQL, since a partial index serves only a query that repeats its condition. */
export const isCondemned = sql<boolean>`id is null`;
export const isLent = sql<boolean>`expires_at is not null`;
export const isUnstored = sql<boolean>`state <> 'stored'`;
export const isSparse = sql<boolean>`state = 'stored' and live * 5 <= bytes * 4`;
export const isSmall = sql<boolean>`state = 'stored' and bytes < 262144 and chunks < 256`;
