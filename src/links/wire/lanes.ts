import { pause } from '../../support/signals.js';
import { expect } from '../errors.js';
import type { Frame } from '../messages.js';
import { checkBodySize } from './bodies.js';

// A message crosses in frames. Each lane keeps its messages in order, and the lanes take turns.

export const lanes = { control: 0, jobs: 1, files: 2 };

const maxFrameBytes = 256 * 1024;
/** Under a cap on bandwidth, a frame takes about this long. */
const frameMs = 50;

export type Message = Omit<Frame, 'more'>;

/** With what gRPC and HTTP/2 add. */
export function sizeOf({ body, method }: Frame): number {
  return body.length + method.length + 24;
}

export class Outbox {
  /** In bytes a second. */
  bandwidth = Infinity;
  readonly #lanes = Object.keys(lanes).map((): Message[] => []);
  #lastLane = 0;
  #freeAt = 0;

  add(message: Message): void {
    this.#lanes[message.lane]?.push(message);
  }

  /** Resolves once the bandwidth allows another frame. */
  async pace(signal: AbortSignal): Promise<void> {
    const waitMs = this.#freeAt - performance.now();
    if (waitMs >= 1) await pause(waitMs, signal);
  }

  next(): Frame | undefined {
    for (let tried = 0; tried < this.#lanes.length; tried++) {
      this.#lastLane = (this.#lastLane + 1) % this.#lanes.length;
      const waiting = this.#lanes[this.#lastLane] as Message[];
      if (waiting[0]) return this.#cut(waiting, waiting[0]);
    }
    return undefined;
  }

  #cut(waiting: Message[], message: Message): Frame {
    const length = Math.min(Math.ceil((this.bandwidth * frameMs) / 1000) + 512, maxFrameBytes);
    // A copy that owns its memory, since a part of a buffer would drag the rest across threads.
    const frame = {
      ...message,
      body: new Uint8Array(message.body.subarray(0, length)),
      more: message.body.length > length,
    };
    if (frame.more) message.body = message.body.subarray(length);
    else waiting.shift();
    this.#freeAt = Math.max(this.#freeAt, performance.now() - frameMs) + (1000 * sizeOf(frame)) / this.bandwidth;
    return frame;
  }
}

export class Inbox {
  readonly #lanes = Object.keys(lanes).map(() => ({ parts: [] as Uint8Array[], bytes: 0 }));

  /** Gives the message that this frame completes, if any. */
  add(frame: Frame): Message | undefined {
    const lane = this.#lanes[frame.lane];
    expect(lane !== undefined && (!frame.more || frame.body.length >= 512), 'a lane, and no tiny part of a message');
    lane.bytes += frame.body.length;
    checkBodySize(lane.bytes);
    lane.parts.push(frame.body);
    if (frame.more) return undefined;
    lane.bytes = 0;
    const parts = lane.parts.splice(0);
    return parts.length === 1 ? frame : { ...frame, body: Buffer.concat(parts) };
  }
}
