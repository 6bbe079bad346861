import { Bell } from '../../support/bell.js';

const sizes = { least: 32 * 1024, most: 16 * 1024 * 1024 };
const flights = { least: 2, most: 24 };
/** It holds what lands in this many of its quickest round trips, and this long. */
const span = { trips: 2.5, ms: 25 };
/** How long a window stays at its least before it doubts that a round trip can still be as quick as it was. */
const doubtMs = 3000;

/** A call that is under way, and about how many bytes it moves. */
export interface Flight<Result> {
  bytes: number;
  landing: Promise<Result>;
}

/**
 * Keeps as much bulk under way as fills the link, and no more: about what has landed in the last few round trips. More would
 * only wait in buffers, where it delays everything else and is lost with a cut.
 */
export class Window {
  /** The link has been cut before, so it risks only a small part of what this connection has carried. */
  wary = false;
  readonly #landings = new Set<Promise<unknown>>();
  readonly #landed = new Bell();
  #turn: Promise<unknown> = Promise.resolve();
  #flying = 0;
  #carried = 0;
  #quickest = { ms: Infinity, at: performance.now() };
  #recent = { bytes: 0, at: 0 };

  get isIdle(): boolean {
    return this.#landings.size === 0;
  }

  /** Once there is room, and one at a time, runs `begin` with the size that its call should have. */
  launch<Launch extends Partial<Flight<unknown>>>(begin: (bytes: number) => Launch | Promise<Launch>): Promise<Launch> {
    const launched = this.#turn.then(async () => {
      while (this.#isFull()) await this.#landed.wait();
      const launch = await begin(Math.ceil(this.#size() / 4));
      if (launch.landing) this.#track(launch.bytes ?? 0, launch.landing);
      return launch;
    });
    this.#turn = launched.catch(() => {});
    return launched;
  }

  /** Resolves once all that is now under way has landed. */
  async drain(): Promise<void> {
    await this.#turn;
    await Promise.all(this.#landings);
  }

  #isFull(): boolean {
    const { size: count } = this.#landings;
    if (this.#isInDoubt()) return count > 0;
    return count >= flights.most || (count >= flights.least && this.#flying >= this.#size());
  }

  /** The next call then goes alone, to time a trip with none of our own queue in it. */
  #isInDoubt(): boolean {
    return this.#recentBytes() < sizes.least && performance.now() - this.#quickest.at > doubtMs;
  }

  #size(): number {
    return Math.max(Math.min(this.#recentBytes(), sizes.most, this.wary ? this.#carried / 16 : Infinity), sizes.least);
  }

  #recentBytes(): number {
    const spanMs = span.trips * this.#quickest.ms + span.ms;
    return this.#recent.bytes * Math.exp((this.#recent.at - performance.now()) / spanMs);
  }

  #track(bytes: number, landing: Promise<unknown>): void {
    const [startedAt, afresh] = [performance.now(), this.#isInDoubt()];
    this.#flying += bytes;
    this.#landings.add(landing);
    const land = () => {
      const trip = { ms: performance.now() - startedAt, at: performance.now() };
      if (afresh || trip.ms < this.#quickest.ms) this.#quickest = trip;
      this.#flying -= bytes;
      this.#carried += bytes;
      this.#landings.delete(landing);
      this.#recent = { bytes: this.#recentBytes() + bytes, at: performance.now() };
      this.#landed.ring();
    };
    landing.then(land, land);
  }
}
