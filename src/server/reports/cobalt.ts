import { createECDH, hash, hkdfSync } from 'node:crypto';
import { fromBinary } from '@bufbuild/protobuf';
import {
  type EncryptedMessage,
  EncryptedMessageSchema,
  type Envelope,
  EnvelopeSchema,
  type ObservationMetadata,
} from '../../generated/cobalt/cobalt_pb.js';
import { Shuffler as CobaltShuffler } from '../../generated/cobalt/shuffler/shuffler_pb.js';
import { toBucket } from '../../shuffler/cobalt.js';
import type { Observation } from '../../shuffler/messages.js';
import { openGcm } from '../../shuffler/native-suite.js';
import { demand, WaybillError } from '../../support/errors.js';
import type { Plain } from '../../support/service.js';
import { loadCodecs } from '../../support/wire.js';
import type { FrontDesk } from '../front-desk.js';
import type { Route } from '../grpc/handle.js';
import type { Door } from './door.js';
import { addressOf } from './grpc.js';
import type { ReportSettings } from './options.js';

type CobaltSettings = NonNullable<ReportSettings['cobalt']>;

const schemes = { none: 0, hybridEcdhV1: 1 };
const pointBytes = 33;
const saltBytes = 16;
const maxObservationBytes = 16 * 1024;
const maxBatches = 1000;
const maxObservations = 10_000;
/** An observation can be a few bytes, but costs as much to store as a report of this size. */
const minChargedBytes = 128;

/** Cobalt's Shuffler.Process. Its clients send no token. */
export function cobaltRoute(desk: FrontDesk, door: Door, settings: CobaltSettings): Route {
  const method = CobaltShuffler.method.process;
  const decrypt = settings.privateKey && decrypterFor(settings.privateKey);

  function open({ scheme, ciphertext }: Plain<EncryptedMessage>) {
    const encrypted = scheme === schemes.hybridEcdhV1 && decrypt;
    demand(!!encrypted || (scheme === schemes.none && settings.unencrypted), 'This shuffler does not take that scheme');
    try {
      const { batch } = fromBinary(EnvelopeSchema, encrypted ? encrypted(ciphertext) : ciphertext);
      // Without encryption, two senders' envelopes can be the very same bytes.
      return { batch, identity: encrypted ? hash('sha256', ciphertext) : undefined };
    } catch {
      throw new WaybillError('INVALID_ARGUMENT', "The envelope is malformed, or not encrypted to this shuffler's key.");
    }
  }

  return {
    input: method.input,
    codec: loadCodecs([method])(method),
    maxRequestBytes: door.maxBytes,
    admit: (_, call) => door.admit(undefined, addressOf(call)),
    run: (message: Plain<EncryptedMessage>, visit) =>
      visit.during(() => {
        const observations = listOf(open(message));
        const sentToday = door.charge(
          visit,
          Math.max(message.ciphertext.length, observations.length * minChargedBytes),
        );
        return desk.services.intake.accept({ topic: settings.topic, observations, sentToday });
      }),
  };
}

function listOf({ batch, identity }: Pick<Envelope, 'batch'> & { identity: string | undefined }): Observation[] {
  demand(batch.length <= maxBatches, `An envelope holds up to ${maxBatches} batches`);
  const observations: Observation[] = [];
  for (const { metaData, encryptedObservation } of batch) {
    demand(!!metaData && encryptedObservation.length > 0, 'Each batch needs its metadata, and an observation');
    const bucket = toBucket(metaData as ObservationMetadata);
    for (const body of encryptedObservation) {
      demand(observations.length < maxObservations, `An envelope holds up to ${maxObservations} observations`);
      demand(body.length <= maxObservationBytes, `An observation may be ${maxObservationBytes} bytes`);
      demand(isMessage(body), 'An observation must be an EncryptedMessage');
      observations.push({ ...bucket, body, identity: identity && `${identity} ${observations.length}` });
    }
  }
  demand(observations.length > 0, 'The envelope is empty');
  return observations;
}

/** A malformed observation would make the analyzer refuse the whole release that it is in. */
function isMessage(body: Uint8Array): boolean {
  try {
    return !!fromBinary(EncryptedMessageSchema, body);
  } catch {
    return false;
  }
}

/** HYBRID_ECDH_V1: a compressed point of P-256, a salt, then AES-128-GCM under a key that is used once. */
function decrypterFor(privateKey: Buffer) {
  const ecdh = createECDH('prime256v1');
  ecdh.setPrivateKey(privateKey);
  return (ciphertext: Uint8Array) => {
    const point = ciphertext.subarray(0, pointBytes);
    const salt = ciphertext.subarray(pointBytes, pointBytes + saltBytes);
    const key = hkdfSync('sha512', Buffer.concat([point, ecdh.computeSecret(point)]), salt, '', 16);
    return openGcm(new Uint8Array(key), new Uint8Array(12), ciphertext.subarray(pointBytes + saltBytes));
  };
}
