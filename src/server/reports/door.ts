import { anyone } from '../../shuffler/messages.js';
import { allowsOrigin } from '../../shuffler/origins.js';
import { completeAllow } from '../../tokens/messages.js';
import { trustMs } from '../../tokens/trust.js';
import { unauthenticatedError } from '../authenticator.js';
import type { FrontDesk } from '../front-desk.js';
import type { Visit } from '../visit.js';
import type { ReportSettings } from './options.js';
import { Shares } from './shares.js';

interface Description {
  public: boolean;
  origins: string[];
}

/** The engine lets this caller reach public topics alone. */
const stranger = {
  hash: '',
  token: { name: anyone, admin: false, allow: completeAllow({ report: ['**'] }), issuedAt: 0 },
};

/** Where senders come in, on any port. Their address goes no further than this, and nothing here logs. */
export class Door {
  readonly maxBytes: number;
  readonly #desk: FrontDesk;
  readonly #shares: Shares;
  #known: { description: Description; at: number } | undefined;
  #looking: Promise<Description> | undefined;

  constructor(desk: FrontDesk, { maxBytes, rateLimit }: ReportSettings['reports']) {
    this.maxBytes = maxBytes;
    this.#desk = desk;
    this.#shares = new Shares(rateLimit);
  }

  /** Without a public topic a stranger is refused as everywhere else, before its request is read. */
  async admit(authorization: string | undefined, address: string): Promise<Visit> {
    if (authorization !== undefined) return this.#desk.admit(authorization);
    if (!(await this.#holds((description) => description.public))) throw unauthenticatedError();
    return this.#shares.admit(address, () => this.#desk.visits.begin(stranger));
  }

  /** Refuses a stranger that has sent too much of late, and else gives its `sentToday`. */
  charge(visit: Visit, bytes: number): number | undefined {
    return this.#shares.charge(visit, bytes);
  }

  /** Whether any topic lists this page. Which topic it wants is known only once its envelope is open. */
  knows(origin: string): Promise<boolean> {
    return this.#holds(({ origins }) => allowsOrigin(origins, origin));
  }

  /** A recent yes stands, since the engine checks again. A no never does, so a new topic works at once. */
  async #holds(test: (description: Description) => boolean): Promise<boolean> {
    const known = this.#known;
    if (known && performance.now() - known.at < trustMs && test(known.description)) return true;
    this.#looking ??= this.#desk.services.intake.describe({}).finally(() => {
      this.#looking = undefined;
    });
    const description = await this.#looking;
    this.#known = { description, at: performance.now() };
    return test(description);
  }
}
