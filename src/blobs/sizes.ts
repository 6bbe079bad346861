/** How much of a blob one call lists, sends or reads. */
export const strideBytes = 4 * 1024 * 1024;

/** A blob up to this size is sent whole, since asking which chunks are lacking would cost more. */
export const smallBytes = 64 * 1024;
