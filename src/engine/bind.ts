import type { DescService } from '@bufbuild/protobuf';
import { asWaybillError } from '../support/errors.js';
import { application, type Call, type Caller } from '../support/service.js';
import { type Clients, type Implementations, mapMethods, methodOf, streamsReplies } from './services.js';

/** Most calls never look at their signal, and making one costs as much as storing a job. */
class CompleteCall implements Call {
  readonly caller: Caller;
  #signal: AbortSignal | undefined;

  constructor(given: Partial<Call> | undefined) {
    this.caller = given?.caller ?? application;
    this.#signal = given?.signal;
  }

  get signal(): AbortSignal {
    this.#signal ??= new AbortController().signal;
    return this.#signal;
  }
}

function rethrow(error: unknown): never {
  throw asWaybillError(error);
}

/** Calls implementations in this thread. Every call gets a caller and a signal, and every error a code. */
export function bind<Of extends Record<string, DescService>>(
  descriptors: Of,
  implementations: Implementations<Of>,
): Clients<Of> {
  return mapMethods(descriptors, (method, service) => {
    const implementation = methodOf(implementations, service, method.localName);
    if (streamsReplies(method)) return (request, call) => implementation(request, new CompleteCall(call));
    return (request, call) => (implementation(request, new CompleteCall(call)) as Promise<unknown>).catch(rethrow);
  });
}
