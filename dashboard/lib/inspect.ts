/** Stands in for `node:util`, with which `waybill/key-expr` quotes a bad expression. */
export const inspect = (value: unknown) => JSON.stringify(value);
