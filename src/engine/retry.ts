import { MethodOptions_IdempotencyLevel } from '@bufbuild/protobuf/wkt';
import { abortError, hasCode, isPassing, WaybillError } from '../support/errors.js';
import { retryDelayMs } from '../support/retry-delay.js';
import { pause } from '../support/signals.js';
import { type Clients, mapMethods, methodOf, servedServices } from './services.js';

type Services = Clients<typeof servedServices>;

/** Rides out an outage of up to `patienceMs`, in the calls that the proto files mark as safe to repeat. */
export function withRetries(services: Services, patienceMs: number): Services {
  return mapMethods(servedServices, (method, service) => {
    const send = methodOf(services, service, method.localName);
    if (method.idempotency === MethodOptions_IdempotencyLevel.IDEMPOTENCY_UNKNOWN) return send;

    return async (request, call) => {
      const deadline = performance.now() + patienceMs;
      for (let failures = 0; ; failures++) {
        try {
          return await send(request, call);
        } catch (error) {
          if (failures > 0 && hasCode(error, 'FENCED')) throw uncertainError(error);
          if (!isPassing(error) || performance.now() >= deadline) throw error;
        }
        await pause(retryDelayMs(failures), call?.signal);
        if (call?.signal?.aborted) throw abortError(call.signal);
      }
    };
  });
}

/** `FENCED` promises that nothing was stored, which an earlier try may have made untrue. */
function uncertainError(cause: WaybillError): WaybillError {
  const message = 'This write may have been stored before an outage. Its token is stale now, so stop working on it.';
  return new WaybillError('UNAVAILABLE', message, { cause });
}
