import { type OpenOptions, open, type Waybill } from '../index.js';
import { warn } from './terminal.js';

export interface SharedFlags {
  url?: string;
  schema?: string;
  json?: boolean;
}

/** For a command that makes a call or two on what is already there. */
export const briefly: OpenOptions = { create: false, thread: false };

/** Opens what the flags name, for as long as `use` takes. */
export async function withWaybill<T>(
  { url, schema }: SharedFlags,
  options: OpenOptions,
  use: (waybill: Waybill) => Promise<T>,
): Promise<T> {
  const waybill = await open(url, { schema, onError: warn, ...options });
  try {
    return await use(waybill);
  } finally {
    await waybill.close();
  }
}
