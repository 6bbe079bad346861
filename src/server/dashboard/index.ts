import type { IncomingMessage, ServerResponse } from 'node:http';
import Fastify, { type FastifyPluginAsync } from 'fastify';
import { type Logger, pino } from 'pino';
import { demand } from '../../support/errors.js';
import { check, options } from '../../support/options.js';
import { z } from '../../support/zod.js';
import type { Waybill } from '../../waybill.js';
import { FrontDesk } from '../front-desk.js';
import { nodeOf } from '../node.js';
import { dashboardPlugin } from './plugin.js';

export interface DashboardOptions {
  /** A pino logger. By default nothing is logged but faults, to stderr. */
  logger?: Logger;
}

export interface SignInOptions {
  /** The session gets this token's rights, and ends with it. If left out, it may do everything, and ends with the admin token. */
  token?: string;
}

export interface Dashboard extends AsyncDisposable {
  /** For Express: `app.use('/waybill', handler)`. It is also a request listener for `node:http`. */
  handler(request: IncomingMessage, response: ServerResponse): void;
  /** For Fastify: `app.register(plugin, { prefix: '/waybill' })`. */
  plugin: FastifyPluginAsync;
  /** A link to the dashboard at `url`, such as `/waybill`. It signs one browser in, once, within 15 minutes. */
  signInLink(url: string | URL, options?: SignInOptions): Promise<string>;
  /** Refuses further calls. It leaves the Waybill open. */
  close(): Promise<void>;
}

const maxCalls = 1000;
const dashboardOptions = options({ logger: z.custom<Logger>() });
const signInOptions = options({ token: z.string() });

/** The dashboard of `waybill`, to mount in an app of your own. */
export async function dashboard(waybill: Waybill, given?: DashboardOptions): Promise<Dashboard> {
  const { logger = pino({ level: 'error' }, process.stderr) } = check(dashboardOptions, given ?? {}, 'dashboard()');
  const desk = new FrontDesk(nodeOf(waybill, 'dashboard()'), maxCalls, logger);
  const plugin = dashboardPlugin(desk);
  const app = Fastify();
  await app.register(plugin).ready();

  const close = async () => desk.visits.stop();
  return {
    handler: (request, response) => app.routing(request, response),
    plugin,
    signInLink: (url, options) => signInLink(desk, url, options),
    close,
    [Symbol.asyncDispose]: close,
  };
}

/** The secret is in the fragment, which no server, proxy or link preview gets to see. */
export async function signInLink(desk: FrontDesk, url: string | URL, given?: SignInOptions): Promise<string> {
  const { token } = check(signInOptions, given ?? {}, 'signInLink()');
  demand(
    token !== undefined || !('token' in (given ?? {})),
    "signInLink()'s token is undefined. Check the variable that should hold it, or leave it out to give every right",
  );
  const base = check(z.union([z.string(), z.instanceof(URL)]), url, "signInLink()'s url");
  return `${String(base).replace(/\/?$/, '/')}#/sign-in/${await desk.sessions.invite(token)}`;
}
