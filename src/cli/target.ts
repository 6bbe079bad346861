import { type OpenOptions, open, type Waybill } from '../index.js';
import { demand } from '../support/errors.js';
import { findLocalToken } from './local-servers.js';
import { warn } from './terminal.js';

export interface SharedFlags {
  url?: string;
  schema?: string;
  blobs?: string;
  token?: string;
  tlsCa?: string;
  tlsCert?: string;
  tlsKey?: string;
  insecure?: boolean;
  json?: boolean;
}

/** For a command that makes a call or two on what is already there. */
export const briefly: OpenOptions = { create: false, thread: false };

/** Opens what the flags name, for as long as `use` takes. */
export async function withWaybill<T>(
  flags: SharedFlags,
  options: OpenOptions,
  use: (waybill: Waybill) => Promise<T>,
): Promise<T> {
  const { url = process.env.WAYBILL_URL || undefined, schema, insecure } = flags;
  // The environment may be a server's own.
  const blobs = /^grpcs?:/i.test(url ?? '') ? undefined : flags.blobs;
  demand(url !== ':memory:', 'A command would lose whatever it stored in :memory:. Give a folder or a URL');
  const token = flags.token || (await findLocalToken(url));
  const tls = url?.startsWith('grpcs:') ? { ca: flags.tlsCa, cert: flags.tlsCert, key: flags.tlsKey } : undefined;
  const waybill = await open(url, { schema, blobs, token, tls, insecure, onError: warn, ...options });
  try {
    return await use(waybill);
  } finally {
    await waybill.close();
  }
}
