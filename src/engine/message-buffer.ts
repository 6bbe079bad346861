// Not the global one, which an application's tests may replace with a fake that never fires.
import { setImmediate } from 'node:timers';

/** With this many waiting, the other thread had better make a start on them. */
const enough = 24;

/**
 * Gathers messages for another thread. Those of one tick cross together, at its end. A server handles each of its
 * requests in a tick of its own, so any later ones in the same turn of the event loop wait for more to join them.
 */
export class MessageBuffer<Message> {
  readonly #send: (messages: Message[]) => void;
  #waiting: Message[] = [];
  #sentThisTurn = false;

  constructor(send: (messages: Message[]) => void) {
    this.#send = send;
  }

  readonly add = (message: Message): void => {
    if (this.#waiting.push(message) === (this.#sentThisTurn ? enough : 1)) process.nextTick(this.#endTick);
  };

  readonly #endTick = (): void => {
    if (!this.#sentThisTurn) setImmediate(this.#endTurn);
    this.#sentThisTurn = true;
    this.flush();
  };

  readonly #endTurn = (): void => {
    this.#sentThisTurn = false;
    this.flush();
  };

  flush(): void {
    if (this.#waiting.length > 0) this.#send(this.#waiting.splice(0));
  }
}
