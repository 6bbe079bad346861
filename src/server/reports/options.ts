import { createPrivateKey, type KeyObject } from 'node:crypto';
import { maxEnvelopeBytes } from '../../shuffler/format/layers.js';
import type { Duration } from '../../support/duration.js';
import { demand } from '../../support/errors.js';
import { checkName } from '../../support/names.js';
import { type Address, type Pem, pem } from '../../support/network.js';
import { options, positiveDuration, wholeNumber } from '../../support/options.js';
import { z } from '../../support/zod.js';

export interface ReportOptions {
  /** An HTTP port that takes reports, and serves nothing else. */
  listen?: string;
  /** The same for gRPC. */
  grpc?: string;
  /** The largest envelope from a sender without a token, or over HTTP. Default: any that `seal` makes. */
  maxBytes?: number;
  /** Envelopes without a token, for each address. A large one counts once for each 512 bytes. Default 1,000 a second. */
  rateLimit?: { max: number; per: Duration };
}

export interface CobaltOptions {
  /** Default `127.0.0.1:5001`. */
  listen?: string;
  /** A public topic with a Cobalt destination, which gets all the observations. Default `cobalt`. */
  topic?: string;
  /** The P-256 key that envelopes are encrypted to, in PKCS#8. */
  privateKey?: Pem;
  /** Takes envelopes that aren't encrypted. A replay of one counts again. */
  unencrypted?: boolean;
}

export function reportSettings(address: z.ZodType<Address>) {
  const rateLimit = options({ max: wholeNumber(1, 1e9), per: positiveDuration }).required();
  return {
    reports: options({ listen: address, grpc: address, maxBytes: wholeNumber(1024, 16 * maxEnvelopeBytes), rateLimit }),
    cobalt: options({ listen: address, topic: z.string(), privateKey: pem, unencrypted: z.boolean() }),
  };
}

type Given = { [Name in 'reports' | 'cobalt']?: z.output<ReturnType<typeof reportSettings>[Name]> };

export type ReportSettings = ReturnType<typeof resolveReports>;

export function resolveReports({ reports, cobalt }: Given) {
  const { maxBytes = maxEnvelopeBytes, rateLimit = { max: 1000, per: 1000 } } = reports ?? {};
  if (cobalt) demand(!!(cobalt.privateKey ?? cobalt.unencrypted), 'serve(): cobalt needs a privateKey, or unencrypted');
  return {
    reports: { ...reports, maxBytes, rateLimit },
    cobalt: cobalt && {
      listen: cobalt.listen ?? { host: '127.0.0.1', port: 5001 },
      topic: checkName('topic', cobalt.topic ?? 'cobalt'),
      privateKey: cobalt.privateKey === undefined ? undefined : readP256(cobalt.privateKey),
      unencrypted: cobalt.unencrypted ?? false,
    },
  };
}

/** The key's scalar. */
function readP256(text: string): Buffer {
  let key: KeyObject | undefined;
  try {
    key = createPrivateKey(text);
  } catch {
    // It is refused below, without being repeated.
  }
  demand(
    key?.asymmetricKeyDetails?.namedCurve === 'prime256v1',
    'serve(): cobalt.privateKey must be a P-256 key in PEM',
  );
  return Buffer.from(key?.export({ format: 'jwk' }).d ?? '', 'base64url');
}
