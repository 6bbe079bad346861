import { expect, onTestFinished, test, vi } from 'vitest';
import { Window } from '../../dist/links/wire/window.js';

const KiB = 1024;

/** Keeps a window full for ten seconds. `delayOf` says when each call lands. Gives the bytes a second, and the last delay. */
async function fill(delayOf) {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  const window = new Window();
  let [landed, lastDelayMs] = [0, 0];
  const begin = (bytes) => {
    lastDelayMs = delayOf(bytes);
    const landing = new Promise((resolve) => setTimeout(resolve, lastDelayMs));
    return { bytes, landing: landing.then(() => (landed += bytes)) };
  };
  const launchForever = () => window.launch(begin).then(launchForever);
  void launchForever();
  await vi.advanceTimersByTimeAsync(10_000);
  return { rate: landed / 10, lastDelayMs };
}

test('a peer that has become slow to answer is still kept busy', async () => {
  let calls = 0;
  const { rate } = await fill(() => (calls++ === 0 ? 1 : 200));
  expect(rate).toBeGreaterThan(2048 * KiB);
});

test.each([16 * KiB, 256 * KiB, 4096 * KiB])(
  'a link of %i bytes a second is filled, with a short queue',
  async (capacity) => {
    let freeAt = 0;
    const { rate, lastDelayMs } = await fill((bytes) => {
      freeAt = Math.max(freeAt, performance.now()) + (1000 * bytes) / capacity;
      return freeAt - performance.now() + 100;
    });
    expect(rate).toBeGreaterThan(0.8 * capacity);
    // The least window alone takes two seconds on the slowest.
    expect(lastDelayMs).toBeLessThan(500 + (1000 * 40 * KiB) / capacity);
  },
);
