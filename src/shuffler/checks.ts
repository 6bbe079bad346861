import { demand, WaybillError } from '../support/errors.js';
import { isId } from '../support/ids.js';
import { checkName } from '../support/names.js';
import { isDay } from './format/days.js';
import { checkLabel } from './format/labels.js';
import { hasLayerSize, maxEnvelopeBytes } from './format/layers.js';
import type { DaysRequest, ReleaseBatch } from './messages.js';
import { maxBatchSize } from './settings.js';

// The services make these checks for every caller, since even the application passes on what strangers have sent.

export function checkEnvelopeSize(envelope: Uint8Array): void {
  if (envelope.length > maxEnvelopeBytes) {
    throw new WaybillError('TOO_LARGE', `An envelope is at most ${maxEnvelopeBytes} bytes. Send what seal() gives.`);
  }
  demand(hasLayerSize('shuffler', envelope), 'This is not a sealed envelope. Send what seal() gives, as bytes');
}

export function checkBatch(batch: ReleaseBatch): void {
  checkName('topic', checkLabel(batch).topic);
  demand(isId(batch.release), 'release must be a UUID');
  demand(batch.reports.length <= maxBatchSize, `A batch holds up to ${maxBatchSize} reports`);
}

export function checkDays({ from, to }: DaysRequest): void {
  demand(
    [from, to].every((day) => day === undefined || isDay(day)),
    "from and to must be days, such as '2030-01-31'",
  );
}
