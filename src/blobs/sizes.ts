import { chunkBytes } from './format/chunker.js';

/** How much of a blob one call lists, sends or reads. */
export const strideBytes = 8 * 1024 * 1024;

/** A stride's chunks may reach over both its ends. */
export const roomBytes = strideBytes + 2 * chunkBytes.max;

/** A blob up to this size is sent whole, since asking which chunks are lacking would cost more. */
export const smallBytes = 64 * 1024;
