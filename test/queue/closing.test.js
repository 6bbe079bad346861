import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { countsOf, failure, jobsOf, never, range, untilState } from '../support/helpers.js';
import { startActor } from '../support/processes.js';
import { onEachTarget } from '../support/targets.js';

onEachTarget((newPlace) => {
  test('close finishes running jobs up to the grace, and returns the rest with no attempt used', async () => {
    const place = newPlace();
    const waybill = await place.open();
    const queue = waybill.queue('jobs');
    const [quick, stuck, unstarted] = await queue.addMany(jobsOf(['quick', 'stuck', 'unstarted']));
    const closing = Promise.withResolvers();
    const signals = {};
    const handler = async (job) => {
      signals[job.data] = job.signal;
      await (job.data === 'stuck' ? never() : closing.promise);
      await sleep(50);
      return waybill.queue('follow-ups').add(job.data);
    };
    queue.work(handler, { concurrency: 2 });
    await expect.poll(() => Object.keys(signals).length).toBe(2);

    const closed = waybill.close({ grace: 1000 });
    closing.resolve();
    await closed;

    expect([signals.quick.aborted, signals.stuck.reason]).toEqual([false, failure('CLOSED')]);
    const again = await place.open();
    expect(await again.queue('jobs').get(quick)).toMatchObject({ state: 'done' });
    expect(await countsOf(again.queue('follow-ups'))).toEqual({ waiting: 1 });
    for (const id of [stuck, unstarted]) {
      expect(await again.queue('jobs').get(id)).toMatchObject({ state: 'waiting', attempt: 0, errors: [] });
    }
    expect(place.errors).toEqual([]);
  });

  test('a second close with a shorter grace hurries the first', async () => {
    const queue = await newPlace().queue();
    const id = await queue.add(1);
    const worker = queue.work(never);
    await untilState(queue, id, 'running');
    await Promise.all([worker.close({ grace: '1h' }), worker.close({ grace: 0 })]);
    expect(await countsOf(queue)).toEqual({ waiting: 1 });
  });

  test('a worker that closes as jobs arrive strands none', async () => {
    const queue = await newPlace().queue();
    for (const round of range(30)) {
      const worker = queue.work(() => {}, { concurrency: 4 });
      await queue.drained();
      const adding = queue.addMany(jobsOf(range(5)));
      if (round % 2) await new Promise(setImmediate);
      await Promise.all([adding, worker.close()]);
      await expect.poll(async () => (await queue.counts()).running, { timeout: 5000 }).toBe(0);
    }
  });

  test.each([true, false])('adds made just before close are stored, with thread: %s', async (thread) => {
    const place = newPlace();
    const waybill = await place.open({ thread });
    const slowSchema = { '~standard': { validate: (value) => sleep(50, { value }) } };
    for (const n of range(100)) waybill.queue('jobs').add(n);
    waybill.queue('jobs').addMany(jobsOf(range(100)));
    waybill.queue('jobs', { schema: slowSchema }).add(1);
    await waybill.close();
    expect(await countsOf(await place.queue())).toEqual({ waiting: 201 });
  });

  test('close rejects the calls that wait, and those that come later', async () => {
    const waybill = await newPlace().open();
    const queue = waybill.queue('jobs');
    const waiting = queue.waitForResult(await queue.add(1)).catch((error) => error);
    await waybill[Symbol.asyncDispose]();

    expect(await waiting).toEqual(failure('CLOSED'));
    await expect(queue.add(1)).rejects.toEqual(failure('CLOSED'));
    expect(() => queue.work(() => {})).toThrow(failure('CLOSED'));
  });

  test.each([true, false])('after close the process exits, with thread: %s', async (thread) => {
    const script = async ({ waybill, queue, say }) => {
      await queue.add('stuck', { timeout: '1h' });
      await new Promise((started) => queue.work(() => new Promise(started)));
      await waybill.close({ grace: 10 });
      say('closed');
    };
    const actor = startActor(newPlace(), script, { options: { thread } });
    expect(await actor.exited).toMatchObject({ code: 0, stdout: '["closed",null]\n', stderr: '' });
  });

  test('a script that only adds exits without close, and has lost nothing', async () => {
    const place = newPlace();
    const actor = startActor(place, ({ queue }) => void queue.add(1));
    expect(await actor.exited).toMatchObject({ code: 0, stderr: '' });
    expect(await countsOf(await place.queue())).toEqual({ waiting: 1 });
  });
});
