import { mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { isLoopback, parseAddress } from '../support/network.js';
import { stateFolder } from '../support/state-folder.js';

// `waybill serve` leaves a note of where its admin token is, for its own user's commands to find.

function noteFor(url: string | undefined): string | undefined {
  const address = parseAddress(/^grpcs?:\/\/([^/]+)\/?$/.exec(url ?? '')?.[1] ?? '', 7420);
  const everywhere = address && ['0.0.0.0', '[::]'].includes(address.host);
  if (!address || !(everywhere || isLoopback(address))) return undefined;
  const host = everywhere || address.host === 'localhost' ? '127.0.0.1' : address.host;
  return join(stateFolder(), `server-${host.replace(/\W/g, '.')}-${address.port}.json`);
}

/** Returns the way to take the note away. It is a convenience, so a read-only home is no failure. */
export async function announceServer(
  url: string | undefined,
  tokenFile: string | undefined,
): Promise<() => Promise<void>> {
  const note = noteFor(url);
  if (!note || !tokenFile) return async () => {};
  await mkdir(stateFolder(), { recursive: true, mode: 0o700 })
    .then(() => writeFile(note, JSON.stringify({ pid: process.pid, tokenFile: resolve(tokenFile) }), { mode: 0o600 }))
    .catch(() => {});
  return () => rm(note, { force: true }).catch(() => {});
}

export async function findLocalToken(url: string | undefined): Promise<string | undefined> {
  const note = noteFor(url);
  if (!note) return undefined;
  try {
    const { pid, tokenFile } = JSON.parse(await readFile(note, 'utf8'));
    // If that server has gone, whoever has its port now must not get its token.
    process.kill(pid, 0);
    return (await readFile(tokenFile, 'utf8')).trim();
  } catch {
    return undefined;
  }
}
