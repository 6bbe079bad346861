import { homedir } from 'node:os';
import { join } from 'node:path';

/** Where this user's own Waybill files go when they belong to no data folder. */
export function stateFolder(): string {
  return join(process.env.XDG_STATE_HOME || join(homedir(), '.local', 'state'), 'waybill');
}
