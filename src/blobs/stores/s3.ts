import type { S3ServiceException } from '@aws-sdk/client-s3';
import { messageOf, WaybillError } from '../../support/errors.js';
import type { Location, Store } from './store.js';

const timeouts = { connectionTimeout: 5000, socketTimeout: 30_000 };

function explainAbsence(cause: unknown): never {
  const message = `Blobs on S3 need the AWS SDK: ${messageOf(cause)}. Run \`npm install @aws-sdk/client-s3\`.`;
  throw new WaybillError('INVALID_ARGUMENT', message, { cause });
}

export async function openS3(location: Location & { kind: 's3' }): Promise<Store> {
  const { bucket, prefix, credentials } = location;
  const { AWS_ENDPOINT_URL_S3, AWS_ENDPOINT_URL, AWS_REGION } = process.env;
  const endpoint = location.endpoint ?? AWS_ENDPOINT_URL_S3 ?? AWS_ENDPOINT_URL;
  const sdk = await import('@aws-sdk/client-s3').catch(explainAbsence);
  const s3 = new sdk.S3({
    endpoint,
    credentials,
    // Other stores have no regions, but a signature must name one.
    region: location.region ?? (endpoint && (AWS_REGION ?? 'us-east-1')),
    forcePathStyle: location.forcePathStyle ?? endpoint !== undefined,
    requestHandler: timeouts,
    // The signature covers what is sent, and chunks are checked when read. Many stores refuse the SDK's newer checksums.
    requestChecksumCalculation: 'WHEN_REQUIRED',
    responseChecksumValidation: 'WHEN_REQUIRED',
  });
  const label = `s3://${bucket}/${prefix}`;
  const object = (name: string) => ({ Bucket: bucket, Key: prefix + name });

  function explain(cause: S3ServiceException): never {
    const status = cause.$metadata?.httpStatusCode;
    const passing = status === undefined ? 'code' in cause || cause.name === 'TimeoutError' : status >= 500;
    const remedy = passing
      ? 'Check that it runs, and its endpoint'
      : 'Check the bucket, the region and the credentials';
    const message = `${label} failed: ${messageOf(cause)} (${cause.name}). ${remedy}.`;
    throw new WaybillError(passing ? 'UNAVAILABLE' : 'STORAGE_FAILED', message, { cause });
  }
  const unlessMissing = (error: S3ServiceException) =>
    ['NoSuchKey', 'NotFound', 'InvalidRange'].includes(error.name) ? undefined : explain(error);

  async function read(name: string, start: number, into: Uint8Array): Promise<number> {
    const { Body } = await s3.getObject({ ...object(name), Range: `bytes=${start}-${start + into.length - 1}` });
    const bytes = (await Body?.transformToByteArray()) ?? [];
    into.set(bytes);
    return bytes.length;
  }

  return {
    label,
    near: false,
    put: async (name, parts) =>
      void (await s3.putObject({ ...object(name), Body: Buffer.concat(parts) }).catch(explain)),
    read: async (name, start, into) => (await read(name, start, into).catch(unlessMissing)) ?? 0,
    size: async (name) => (await s3.headObject(object(name)).catch(unlessMissing))?.ContentLength,
    delete: async (name) => void (await s3.deleteObject(object(name)).catch(unlessMissing)),
    close: () => s3.destroy(),
  };
}
