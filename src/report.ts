// `waybill/report`. It runs in browsers too, so nothing that it imports may use Node.js.

export { privacyLevel } from './shuffler/format/randomized-response.js';
export type { Randomize } from './shuffler/format/values.js';
export { type Report, type ReportKeys, seal } from './shuffler/sender/seal.js';
export { WaybillError } from './support/errors.js';
