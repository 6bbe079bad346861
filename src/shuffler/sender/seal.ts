import { Aes128Gcm, CipherSuite, DhkemX25519HkdfSha256, HkdfSha256 } from '@hpke/core';
import { demand, WaybillError } from '../../support/errors.js';
import { type Bytes, join } from '../format/bytes.js';
import { checkReportCount, packReports } from '../format/contents.js';
import { readDay } from '../format/days.js';
import { bindingOf, checkLabel } from '../format/labels.js';
import { infoOf, keyIdBytes, parseKey, type Role } from '../format/layers.js';
import { respond } from '../format/randomized-response.js';
import { canonicalJson, padValue, type Randomize, readRandomize } from '../format/values.js';

export interface Report {
  topic: string;
  /** Whom this report hides among. The shuffler can read it. Default `''`. */
  crowd?: string;
  /** JSON of up to 1,024 bytes, which only the analyzer can read. */
  value: unknown;
  /** The UTC day that it is about, as `2030-01-31` or a Date. Default today. */
  day?: string | Date;
  /** The analyzer's topic must have the same. */
  randomize?: Randomize;
}

/** What `shuffler.publicKey()` and `analyzer.publicKey()` give. The analyzer's must never come from the shuffler. */
export type ReportKeys = Record<Role, string>;

/** Seals each value for the analyzer, and all of them together for the shuffler. */
export async function seal(reports: Report | readonly Report[], keys: ReportKeys): Promise<Bytes> {
  const list = [reports].flat();
  checkReportCount(list.length);
  const prepared = list.map(prepare);
  const [forAnalyzer, forShuffler] = await Promise.all([sealerFor('analyzer', keys), sealerFor('shuffler', keys)]);
  const sealed = prepared.map(async ({ label, value, binding }) => ({
    ...label,
    body: await forAnalyzer(value, binding),
  }));
  return forShuffler(packReports(await Promise.all(sealed)));
}

function prepare(report: Report) {
  const { topic, crowd = '', value, day = new Date(), randomize, ...unknown } = report ?? {};
  const [stray] = Object.keys(unknown);
  demand(stray === undefined, `A report has a topic, crowd, value, day and randomize, but no ${stray}`);
  const label = checkLabel({ topic, crowd, day: readDay(day) });
  const json = canonicalJson(value);
  if (randomize === undefined) return { label, value: padValue(json), binding: bindingOf(label) };

  const randomization = readRandomize(randomize);
  demand(randomization.values.includes(json), "A report's value must be one of its randomize.values");
  const response = padValue(respond(json, randomization), randomization.values);
  return { label, value: response, binding: bindingOf(label, randomization.text) };
}

async function sealerFor(role: Role, keys: ReportKeys | undefined) {
  const key = parseKey(role, keys?.[role]);
  demand(!!globalThis.crypto?.subtle, 'Sealing needs Web Crypto, which a browser gives only to https and localhost');
  const suite = new CipherSuite({ kem: new DhkemX25519HkdfSha256(), kdf: new HkdfSha256(), aead: new Aes128Gcm() });
  const recipient = { recipientPublicKey: await suite.kem.deserializePublicKey(key), info: infoOf(role) };
  return async (content: Uint8Array, binding?: Uint8Array) => {
    const { enc, ct } = await suite.seal(recipient, content, binding).catch((cause) => {
      const message = `Nothing can be sealed to keys.${role}. Give the text that ${role}.publicKey() gives.`;
      throw new WaybillError('INVALID_ARGUMENT', message, { cause });
    });
    return join([key.subarray(0, keyIdBytes), new Uint8Array(enc), new Uint8Array(ct)]);
  };
}
