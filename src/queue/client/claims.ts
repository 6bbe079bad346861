/** Numbers a client's claims, so that a review can tell one that was lost from one still on its way. */
export class Claims {
  /** Undefined until the first heartbeat. Nothing is claimed before that. */
  clientId: number | undefined;
  readonly #open = new Set<number>();
  /** Asks for a review. */
  readonly review: () => void;
  #last = 0;

  constructor(review: () => void) {
    this.review = review;
  }

  open(): { clientId: number; claim: number } {
    this.#open.add(++this.#last);
    return { clientId: this.clientId as number, claim: this.#last };
  }

  close(claim: number, answered: boolean): void {
    this.#open.delete(claim);
    if (!answered) this.review();
  }

  snapshot(): { lastClaim: number; openClaims: number[] } {
    return { lastClaim: this.#last, openClaims: [...this.#open] };
  }
}
