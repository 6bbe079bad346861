import { WaybillError } from '../../support/errors.js';
import { quote } from '../../support/names.js';

export function standInWarning(pool: string, group: string): WaybillError {
  return new WaybillError(
    'NO_WORKER',
    `No worker of group ${quote(group)} is available in pool ${quote(pool)}, so one of another group stands in. Start one for that group.`,
  );
}
