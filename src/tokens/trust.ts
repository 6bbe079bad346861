/** How long a server may go on trusting what it has read of a token. A change waits this long to answer. */
export const trustMs = 200;
