import { createHash } from 'node:crypto';
import { dirname, join } from 'node:path';
import { createSecureContext } from 'node:tls';
import { pino } from 'pino';
import type { Target } from '../db/connect.js';
import { messageOf, WaybillError } from '../support/errors.js';
import { stateFolder } from '../support/state-folder.js';
import type { Waybill } from '../waybill.js';
import { ensureAdminToken } from './admin-token.js';
import { type SignInOptions, signInLink } from './dashboard/index.js';
import { FrontDesk } from './front-desk.js';
import { listenAntri } from './grpc/antri.js';
import { listenGrpc } from './grpc/services.js';
import { listenHttp } from './http/app.js';
import type { Listener } from './listener.js';
import { nodeOf } from './node.js';
import { resolveServe, type ServeOptions, type Settings } from './options.js';
import { Door } from './reports/door.js';
import { listenForReports, type ReportListeners } from './reports/listeners.js';

export { type Dashboard, type DashboardOptions, dashboard } from './dashboard/index.js';
export type { ServeOptions, SignInOptions };

export interface Server extends AsyncDisposable {
  /** Each is undefined if that listener is off. */
  grpcUrl: string | undefined;
  httpUrl: string | undefined;
  antriUrl: string | undefined;
  reportsUrl: string | undefined;
  reportsGrpcUrl: string | undefined;
  cobaltUrl: string | undefined;
  /** The admin token. Undefined if it was made on another machine, or has been rotated since. */
  token: string | undefined;
  tokenFile: string | undefined;
  /** A link that signs one browser in to the dashboard, once, within 15 minutes. Undefined if that is off. */
  signInLink(options?: SignInOptions): Promise<string | undefined>;
  /** Ends waits and streams, and lets other calls finish. It leaves the Waybill open. */
  close(): Promise<void>;
}

/** Lets programs on other machines, and in other languages, use `waybill`. */
export async function serve(waybill: Waybill, options?: ServeOptions): Promise<Server> {
  const settings = resolveServe(options);
  const { services, target, chunkThreads } = nodeOf(waybill, 'serve()');
  checkTls(settings.tls);
  const tokenFile = settings.tokenFile ?? defaultTokenFile(target);
  const token = await ensureAdminToken(services, tokenFile);

  const logger = settings.logger ?? pino({ level: 'error' }, process.stderr);
  const desk = new FrontDesk({ services, chunkThreads }, settings.maxCalls, logger);
  const door = new Door(desk, settings.reports);
  const listeners: Partial<Record<'grpc' | 'http' | 'antri', Listener>> & ReportListeners = {};
  let closed: Promise<unknown> | undefined;
  const close = async () => {
    desk.visits.stop();
    closed ??= Promise.all(Object.values(listeners).map((listener) => listener.close()));
    await closed;
  };

  try {
    if (settings.grpc) listeners.grpc = await listenGrpc(desk, settings.grpc, settings, door);
    if (settings.http) listeners.http = await listenHttp(desk, settings.http, settings, door);
    if (settings.antri) listeners.antri = await listenAntri(desk, settings.antri, settings);
    await listenForReports(desk, door, settings, listeners);
  } catch (error) {
    await close();
    throw error;
  }
  const { grpc, http, antri, reports, reportsGrpc, cobalt } = listeners;
  const urls = { grpcUrl: grpc?.url, httpUrl: http?.url, antriUrl: antri?.url };
  const reportUrls = { reportsUrl: reports?.url, reportsGrpcUrl: reportsGrpc?.url, cobaltUrl: cobalt?.url };
  const invite = async (options?: SignInOptions) =>
    http && settings.dashboard ? signInLink(desk, `${http.url}/dashboard`, options) : undefined;
  return { ...urls, ...reportUrls, token, tokenFile, signInLink: invite, close, [Symbol.asyncDispose]: close };
}

function checkTls(tls: Settings['tls']): void {
  try {
    if (tls) createSecureContext(tls);
  } catch (error) {
    throw new WaybillError(
      'INVALID_ARGUMENT',
      `serve(): tls needs a PEM certificate and its key: ${messageOf(error)}.`,
    );
  }
}

function defaultTokenFile(target: Target): string | undefined {
  if (target.kind === 'sqlite') return target.file && join(dirname(target.file), 'admin-token');
  // Without its user and password, the URL stays the same when they change.
  const database = target.url.replace(/^.*@|^\w+:\/\//, '').replace(/\?.*/, '');
  const node = createHash('sha256').update(`${database} ${target.schema}`).digest('hex').slice(0, 16);
  return join(stateFolder(), `admin-token-${node}`);
}
