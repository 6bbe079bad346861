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

export const urlOf = ({ url }: SharedFlags) => url ?? (process.env.WAYBILL_URL || undefined);

export const isServer = (url: string | undefined) => /^grpcs?:/i.test(url ?? '');

export async function openWaybill(flags: SharedFlags, options: OpenOptions): Promise<Waybill> {
  const { schema, insecure } = flags;
  const url = urlOf(flags);
  // The environment may be a server's own.
  const blobs = isServer(url) ? undefined : flags.blobs;
  demand(url !== ':memory:', 'A command would lose whatever it stored in :memory:. Give a folder or a URL');
  const token = flags.token || (await findLocalToken(url));
  const tls = /^grpcs:/i.test(url ?? '') ? { ca: flags.tlsCa, cert: flags.tlsCert, key: flags.tlsKey } : undefined;
  return open(url, { schema, blobs, token, tls, insecure, onError: warn, ...options });
}

/** Opens what the flags name, for as long as `use` takes. */
export async function withWaybill<T>(
  flags: SharedFlags,
  options: OpenOptions,
  use: (waybill: Waybill) => Promise<T>,
): Promise<T> {
  const waybill = await openWaybill(flags, options);
  try {
    return await use(waybill);
  } finally {
    await waybill.close();
  }
}
