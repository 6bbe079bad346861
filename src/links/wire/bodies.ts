import type { DescMessage } from '@bufbuild/protobuf';
import zstd from 'zstd-napi/binding.js';
import { limitEncodedItems } from '../../support/count-items.js';
import { messageOf, WaybillError } from '../../support/errors.js';
import { expect } from '../errors.js';

/** Holds an outcome whose result and errors are all at their limits. */
const maxBodyBytes = 48 * 1024 * 1024;
const compressAboveBytes = 512;

const [compressor, decompressor] = [new zstd.CCtx(), new zstd.DCtx()];

/** An encoded message. If `size` is not 0 it is compressed, and that is its plain size. */
export interface Body {
  body: Uint8Array;
  size: number;
}

export function checkBodySize(bytes: number): void {
  if (bytes > maxBodyBytes) throw new WaybillError('TOO_LARGE', `A link's message may have ${maxBodyBytes} bytes.`);
}

export function pack(plain: Buffer, compressible: boolean): Body {
  if (!compressible || plain.length <= compressAboveBytes) return { body: plain, size: 0 };
  const room = Buffer.allocUnsafe(zstd.compressBound(plain.length));
  return { body: room.subarray(0, compressor.compress(room, plain, 1)), size: plain.length };
}

export function unpack({ body, size }: Body, message: DescMessage, decode: (bytes: Buffer) => object): object {
  checkBodySize(size);
  try {
    const plain = size > 0 ? Buffer.allocUnsafe(size) : Buffer.from(body.buffer, body.byteOffset, body.length);
    expect(size === 0 || decompressor.decompress(plain, body) === size, 'as many bytes as it says');
    limitEncodedItems(message, plain);
    return decode(plain);
  } catch (error) {
    if (error instanceof WaybillError) throw error;
    throw new WaybillError('INVALID_ARGUMENT', `A link's message is malformed: ${messageOf(error)}.`);
  }
}
