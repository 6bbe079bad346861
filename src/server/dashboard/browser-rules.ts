import type { IncomingHttpHeaders } from 'node:http';
import { WaybillError } from '../../support/errors.js';

/** No form can send it, another site's script can't without asking, and a host app's JSON parser leaves it alone. */
const requestType = 'application/vnd.waybill+json';

const policy = [
  "default-src 'none'",
  ...['script-src', 'style-src', 'img-src', 'connect-src'].map((kind) => `${kind} 'self'`),
  ...['base-uri', 'form-action', 'frame-ancestors', 'trusted-types'].map((kind) => `${kind} 'none'`),
  "require-trusted-types-for 'script'",
];

export const safetyHeaders = {
  'content-security-policy': policy.join('; '),
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-resource-policy': 'same-origin',
  'referrer-policy': 'same-origin',
  'x-content-type-options': 'nosniff',
  'cache-control': 'no-store',
};

/** SameSite is not enough: to a cookie, another port or a sibling domain is the same site. */
export function requireOwnPage(headers: IncomingHttpHeaders): void {
  if (headers['content-type'] === requestType && isSameOrigin(headers)) return;
  throw new WaybillError(
    'PERMISSION_DENIED',
    "Only the dashboard's own pages may send this. Behind a proxy, pass on Host or X-Forwarded-Host.",
  );
}

/** Browsers send Sec-Fetch-Site only over TLS and to loopback. */
function isSameOrigin({ origin, host, 'sec-fetch-site': site, 'x-forwarded-host': forwarded }: IncomingHttpHeaders) {
  if (site !== undefined) return site === 'same-origin';
  return origin === undefined || [host, forwarded].includes(origin.replace(/^https?:\/\//, ''));
}

/** Ports share cookies, so two nodes on one machine would otherwise sign each other out. */
function cookieName({ host = '' }: IncomingHttpHeaders): string {
  return `waybill-session${/:\d+$/.exec(host)?.[0].replace(':', '-') ?? ''}`;
}

export function readCookie(headers: IncomingHttpHeaders): string {
  return new RegExp(`(?:^|; *)${cookieName(headers)}=([\\w-]+)`).exec(headers.cookie ?? '')?.[1] ?? '';
}

/** With no Path it is sent only under the dashboard's own, wherever that is mounted or proxied. */
export function writeCookie(headers: IncomingHttpHeaders, secret: string, lastsMs: number): string {
  const secure = headers.origin?.startsWith('https:') ? '; Secure' : '';
  return `${cookieName(headers)}=${secret}; Max-Age=${lastsMs / 1000}; HttpOnly; SameSite=Strict${secure}`;
}
