import { createCipheriv, createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

export const KiB = 1024;
export const MiB = 1024 * KiB;

/** The same bytes for the same seed. They don't compress. */
export function noise(seed, size) {
  const key = createHash('sha256').update(String(seed)).digest();
  return createCipheriv('aes-256-ctr', key, Buffer.alloc(16)).update(Buffer.alloc(size));
}

/** One of three files of different sizes, with a tenth of it changed. */
export function scanOf(n) {
  const bytes = noise(n % 3, [900, 150_000, 1_200_000][n % 3]);
  noise(n, bytes.length / 10).copy(bytes, n % 500);
  return bytes;
}

export const sha256 = (bytes) => createHash('sha256').update(bytes).digest('hex');

export function insert(bytes, at, text) {
  return Buffer.concat([bytes.subarray(0, at), Buffer.from(text), bytes.subarray(at)]);
}

export async function* inPieces(bytes, size) {
  for (let at = 0; at < bytes.length; at += size) yield bytes.subarray(at, at + size);
}

export function packsOf({ packFolder }) {
  const names = existsSync(packFolder) ? readdirSync(packFolder) : [];
  return names.filter((name) => !name.startsWith('waybill-store')).map((name) => join(packFolder, name));
}

export function packBytes(place) {
  return packsOf(place).reduce((sum, path) => sum + (statSync(path, { throwIfNoEntry: false })?.size ?? 0), 0);
}

export function flipBit(path, at) {
  const bytes = readFileSync(path);
  bytes[at] ^= 1;
  writeFileSync(path, bytes);
}

const tables = [
  'blobs',
  'blob_recipes',
  'blob_holdings',
  'blob_wants',
  'blob_refs',
  'blob_names',
  'blob_nudges',
  'chunks',
  'packs',
];

/** The names of the blob tables that have rows. */
export async function tablesInUse(place) {
  const sql = await place.connect();
  const used = [];
  for (const table of tables) if ((await sql(`select 1 from ${table} limit 1`)).length > 0) used.push(table);
  return used;
}
