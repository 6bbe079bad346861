import { mkdir, open, readFile, rename, rm } from 'node:fs/promises';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Backend } from '../engine/services.js';
import { hasCode, messageOf, WaybillError } from '../support/errors.js';
import { hashSecret } from '../support/secrets.js';

export const adminName = 'admin';

/**
 * The admin token in `file`, which is made if the node has none by that name. Undefined if it has one
 * that isn't in the file: it was made on another machine, or has been rotated.
 */
export async function ensureAdminToken(
  services: Backend['services'],
  file: string | undefined,
): Promise<string | undefined> {
  const exists = async () => (await services.tokens.list({})).tokens.some((token) => token.name === adminName);
  // A node in memory keeps no file.
  if (file === undefined)
    return (await exists()) ? undefined : (await services.tokens.create({ name: adminName, admin: true })).token;

  const readValid = async () => {
    const secret = (await readFile(file, 'utf8').catch(() => '')).trim();
    return (await services.credentials.find({ hashes: [hashSecret(secret)] })).found.length > 0 ? secret : undefined;
  };
  if (!(await exists()) && (await create(services, file))) return readValid();
  // Another server that starts at the same moment may be about to write the file.
  return (await readValid()) ?? sleep(200).then(readValid);
}

/** The file is opened first, so that no token is made which can't be kept. False if another server won. */
async function create({ tokens }: Backend['services'], file: string): Promise<boolean> {
  const draft = `${file}.${crypto.randomUUID()}`;
  const handle = await mkdir(dirname(file), { recursive: true, mode: 0o700 })
    .then(() => open(draft, 'wx', 0o600))
    .catch((error) => {
      throw new WaybillError('STORAGE_FAILED', `Can't write the admin token: ${messageOf(error)}. Set tokenFile.`);
    });
  try {
    const { token } = await tokens.create({ name: adminName, admin: true });
    await handle.writeFile(`${token}\n`);
    await handle.sync();
    await rename(draft, file);
    return true;
  } catch (error) {
    if (hasCode(error, 'ALREADY_EXISTS')) return false;
    throw error;
  } finally {
    await handle.close();
    await rm(draft, { force: true });
  }
}
