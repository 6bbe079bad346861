import type { DescMethod } from '@bufbuild/protobuf';
import { MethodOptions_IdempotencyLevel } from '@bufbuild/protobuf/wkt';
import type { Logger } from 'pino';
import type { ChunkThreads } from '../blobs/threads/chunk-threads.js';
import {
  type Backend,
  type Clients,
  mapMethods,
  methodOf,
  type Method as Send,
  servedMethods,
  servedServices,
  streamsReplies,
  streamsRequests,
} from '../engine/services.js';
import { Work } from '../generated/waybill/v1/queue_pb.js';
import { asWaybillError, WaybillError } from '../support/errors.js';
import { createIdMinter } from '../support/ids.js';
import { batchLimits } from '../support/limits.js';
import type { Caller, Input, Output } from '../support/service.js';
import { Authenticator } from './authenticator.js';
import { type Authorize, authorizerOf } from './authorize.js';
import { checkerOf, checkInTurns } from './check-request.js';
import { Sessions } from './dashboard/sessions.js';
import { deliver } from './deliver.js';
import type { Visit } from './visit.js';
import { type Kind, Visits } from './visits.js';

/** Runs a request from outside, once it has been authorized and checked. */
type Guarded = (request: object, visit: Visit) => unknown;

/** What every listener shares. A token's call reaches the engine only through here. */
export class FrontDesk {
  readonly services: Backend['services'];
  readonly chunkThreads: ChunkThreads;
  readonly visits: Visits;
  readonly sessions: Sessions;
  readonly logger: Logger;
  readonly mintId = createIdMinter(Date.now);
  readonly #authenticator: Authenticator;
  readonly #guarded = new Map<DescMethod, Guarded>();
  readonly #authorizers = new Map(servedMethods.map((method) => [method as DescMethod, authorizerOf(method)]));
  #looking: Promise<boolean> | undefined;

  constructor(
    { services, chunkThreads }: Pick<FrontDesk, 'services' | 'chunkThreads'>,
    maxCalls: number,
    logger: Logger,
  ) {
    this.services = services;
    this.chunkThreads = chunkThreads;
    this.logger = logger;
    this.#authenticator = new Authenticator(services.credentials);
    this.visits = new Visits(this.#authenticator, maxCalls);
    this.sessions = new Sessions(services);

    for (const [service, { methods }] of Object.entries(servedServices)) {
      for (const method of methods)
        this.#guarded.set(method, this.#guard(method, methodOf(services, service, method.localName)));
    }
  }

  /** Comes before the request is read, so a stranger can make the server hold nothing. */
  async admit(authorization: string | undefined, kind?: Kind): Promise<Visit> {
    const authenticate = () => this.#authenticator.authenticate(authorization);
    return this.visits.begin(await authenticate(), authenticate, kind);
  }

  /** Calls a served method as the visit's token. */
  call<Method extends DescMethod>(method: Method, request: Input<Method>, visit: Visit): Output<Method> {
    return (this.#guarded.get(method) as Guarded)(request as object, visit) as Output<Method>;
  }

  /** Gives the caller that the visit's token would call `method` as, or refuses it. */
  authorize(method: DescMethod, visit: Visit, request: object = {}): Caller {
    return (this.#authorizers.get(method) as Authorize)(visit.bearer.token, request);
  }

  /** A service as the visit's token has it, for a client class that the server runs, whose requests need no checking. */
  clientFor<Name extends keyof typeof servedServices>(name: Name, visit: Visit): Clients<typeof servedServices>[Name] {
    const { client } = mapMethods({ client: servedServices[name] }, (method) => async (request, call) => {
      const send = methodOf(this.services, name, method.localName);
      return send(request, { ...call, caller: this.authorize(method, visit) });
    });
    return client as Clients<typeof servedServices>[Name];
  }

  /** Calls at the same moment share one look, since anyone may ask. */
  reachesDatabase(): Promise<boolean> {
    const look = () =>
      this.#authenticator
        .stillValid([])
        .then(
          () => true,
          () => false,
        )
        .finally(() => {
          this.#looking = undefined;
        });
    this.#looking ??= look();
    return this.#looking;
  }

  /** The error as a client should see it. A fault of the server's own is logged. */
  explain(thrown: unknown): WaybillError {
    const error = asWaybillError(thrown);
    if (error.code === 'CLOSED') return new WaybillError('UNAVAILABLE', 'The server is stopping. Try again.');
    if (['INTERNAL', 'STORAGE_FAILED', 'DISK_FULL', 'DATABASE_LOCKED', 'DAMAGED'].includes(error.code)) {
      this.logger.error({ code: error.code, stack: error.stack }, error.message);
    }
    return error;
  }

  #guard(method: DescMethod, send: Send): Guarded {
    const check = checkerOf(method.input);
    if (streamsReplies(method)) {
      return (request, visit) => {
        const caller = this.authorize(method, visit, request);
        // A stream's requests are checked by their part, as they come.
        if (!streamsRequests(method)) check(request);
        return send(request, { caller, signal: visit.signal });
      };
    }

    // A plain write is finished whatever its caller does, so it is spared the cost of a signal.
    const abortable = method.idempotency !== MethodOptions_IdempotencyLevel.IDEMPOTENT;
    return (request, visit) =>
      visit.during(async () => {
        const caller = this.authorize(method, visit, request);
        if (method.name.startsWith('Await')) visit.checkRoomToWait();
        if (visit.bytes > batchLimits.bytes) await checkInTurns(check, request);
        else check(request);

        const reply = await send(request, abortable ? { caller, signal: visit.signal } : { caller });
        if (method !== Work.method.exchange) return visit.holdReply(reply);
        return deliver(this.services.work, request as never, reply as never, visit, caller);
      });
  }
}
