import type { StandardSchemaV1 } from '@standard-schema/spec';
import { WaybillError } from '../../support/errors.js';
import { decodePayload, type Payload } from '../../support/payload.js';

/**
 * Gives what `schema` makes of a payload. It judges the payload as stored, so that what passes when
 * it is added passes again when it is run.
 */
export async function parsePayload(schema: StandardSchemaV1, payload: Payload, what: string): Promise<unknown> {
  const result = await schema['~standard'].validate(decodePayload(payload));
  if (!result.issues) return result.value;

  const problems = result.issues.slice(0, 5).map(({ path = [], message }) => {
    const place = path.map((step) => String(typeof step === 'object' ? step.key : step)).join('.');
    return place ? `${place}: ${message}` : message;
  });
  throw new WaybillError('INVALID_PAYLOAD', `${what} doesn't match the queue's schema: ${problems.join('; ')}.`);
}
