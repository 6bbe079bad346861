import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { seal } from '../../dist/report.js';
import { toBucket, toMetadata } from '../../dist/shuffler/cobalt.js';
import { packReports, unpackReports } from '../../dist/shuffler/format/contents.js';
import { isDay } from '../../dist/shuffler/format/days.js';
import { canonicalJson, padValue } from '../../dist/shuffler/format/values.js';
import { noise } from '../support/content.js';
import { assertProperty, attempt, damage, damaged, jsonValue, sample } from '../support/properties.js';
import { startNode, topic } from '../support/reports.js';

const name = (minLength) => fc.string({ unit: 'grapheme', minLength, maxLength: 5 });
const report = fc.record({
  topic: name(1),
  crowd: name(0),
  day: fc.nat(40_000).map((days) => new Date(days * 864e5).toISOString().slice(0, 10)),
  body: fc.constantFrom(116, 308, 1076).map((size) => new Uint8Array(noise(size, size))),
});
const reports = fc.array(report, { minLength: 1, maxLength: 4 });
const unpadded = (bytes) =>
  Buffer.from(bytes)
    .toString('hex')
    .replace(/(00)+$/, '');

test("an envelope's contents read back as they were packed, in one of its sizes", async () => {
  await assertProperty(
    fc.property(reports, (given) => {
      const contents = packReports(given);
      expect(Math.log2(contents.length / 512) % 2).toBe(0);
      expect(unpackReports(contents)).toEqual(given);
    }),
    60,
  );
});

test('damaged contents are refused, unless they begin with just what their reports pack to', async () => {
  await assertProperty(
    fc.property(reports, damage, (given, harm) => {
      const contents = damaged(packReports(given), harm);
      const { value } = attempt(() => unpackReports(contents));
      if (value) expect(contents.toString('hex').startsWith(unpadded(packReports(value)))).toBe(true);
    }),
    500,
  );
});

test('a label with a line too many, or a report that is cut to a smaller size, is refused', async () => {
  const [given] = await sample(report, 1);
  const cut = packReports([{ ...given, body: noise(1, 308) }]);
  for (const contents of [packReports([{ ...given, day: `${given.day}\nmore` }]), cut.subarray(0, 4 + cut[1] + 116)]) {
    expect(attempt(() => unpackReports(contents)).error?.code).toBe('INVALID_ARGUMENT');
  }
});

test('a day is one of the calendar', async () => {
  await assertProperty(
    fc.property(fc.integer({ min: 1896, max: 2104 }), fc.nat(13), fc.nat(32), (year, month, day) => {
      const leap = year % 4 === 0 && (year % 100 !== 0 || year % 400 === 0);
      const days = [31, leap ? 29 : 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31][month - 1] ?? 0;
      const text = [year, month, day].map((number) => String(number).padStart(2, '0')).join('-');
      expect(isDay(text)).toBe(day >= 1 && day <= days);
    }),
    2000,
  );
});

test('a value has one text whatever the order of its keys, and its padding does not change it', async () => {
  const reverse = (_, value) =>
    value && typeof value === 'object' && !Array.isArray(value)
      ? Object.fromEntries(Object.entries(value).reverse())
      : value;
  await assertProperty(
    fc.property(jsonValue, (given) => {
      fc.pre(Buffer.byteLength(JSON.stringify(given)) <= 1024);
      const text = canonicalJson(given);
      expect(canonicalJson(JSON.parse(JSON.stringify(given), reverse))).toBe(text);
      expect([64, 256, 1024]).toContain(padValue(text).length);
      expect(JSON.parse(Buffer.from(padValue(text)).toString())).toEqual(given);
    }),
  );
});

test("Cobalt's metadata comes back from its crowd and day", async () => {
  const id = fc.nat(2 ** 32 - 1);
  await assertProperty(
    fc.property(fc.record({ customerId: id, projectId: id, metricId: id, dayIndex: fc.nat(2e6) }), (metadata) => {
      expect(toMetadata(toBucket(metadata))).toEqual(metadata);
    }),
  );
});

async function startShuffler() {
  const { node } = await startNode();
  await node.analyzer.configure(topic, { development: true });
  await node.shuffler.configure(topic, { development: true, threshold: 1 });
  return { node, keys: { shuffler: await node.shuffler.publicKey(), analyzer: await node.analyzer.publicKey() } };
}

test('an envelope that is changed in any way is refused, and nothing of it is stored', async () => {
  const { node, keys } = await startShuffler();
  const envelope = await seal({ topic, value: 'dark' }, keys);
  await assertProperty(
    fc.property(damage, async (harm) => {
      const changed = damaged(envelope, harm);
      fc.pre(!changed.equals(envelope));
      expect((await attempt(() => node.shuffler.submit(changed))).error?.code).toBe('INVALID_ARGUMENT');
    }),
  );
  expect(await node.shuffler.topics()).toMatchObject([{ waiting: 0 }]);
  await node.shuffler.submit(envelope);
  expect(await node.shuffler.topics()).toMatchObject([{ waiting: 1 }]);
});

test('seal gives an envelope or a refusal, whatever report and key it is given', async () => {
  const { keys } = await startShuffler();
  const or = (usual) => fc.oneof({ weight: 4, arbitrary: fc.constant(usual) }, fc.anything({ withDate: true }));
  const given = fc.record({ topic: or(topic), crowd: or(''), day: or(undefined), value: or(1), randomize: or() });
  const key = fc.oneof(
    fc.constantFrom(keys.analyzer, keys.shuffler, `analyzer1_${'A'.repeat(43)}`),
    damage.map((harm) => damaged(Buffer.from(keys.analyzer), harm).toString()),
  );
  await assertProperty(
    fc.property(given, key, async (report, analyzer) => {
      const { value } = await attempt(() => seal(report, { ...keys, analyzer }));
      if (value) expect([564, 2100]).toContain(value.length);
    }),
  );
});
