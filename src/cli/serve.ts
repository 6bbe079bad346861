import { pino } from 'pino';
import { open } from '../index.js';
import { serve as startServer } from '../server/index.js';
import { readConfig, type ServeFlags } from './config.js';
import { announceServer } from './local-servers.js';
import { onStopSignal } from './stop-signals.js';
import { printableLines } from './terminal.js';

export async function serve(flags: ServeFlags): Promise<void> {
  const config = await readConfig(flags);
  const logger = pino(
    { level: config.level, formatters: { level: (level) => ({ level }) }, hooks: { streamWrite: printableLines } },
    process.stdout,
  );
  const stopped = new Promise<void>((resolve) => onStopSignal(resolve));

  const waybill = await open(config.url, {
    ...config.open,
    onError: ({ code, message }) => logger.error({ code }, message),
  });
  try {
    await config.configureTopics(waybill);
    const { token, tokenFile, signInLink, close, ...urls } = await startServer(waybill, {
      ...config.serve,
      logger,
    });
    for (const { url, options } of config.links) await waybill.link(url, options);
    const withdraw = await announceServer(urls.grpcUrl, tokenFile);
    if (!token) logger.warn('The admin token is not on this machine. `waybill tokens rotate admin` gives a new one.');
    // A link that can't be made is no reason not to serve.
    const dashboard = await signInLink().catch(({ code, message }) => logger.warn({ code }, message));
    logger.info({ ...urls, tokenFile: token && tokenFile, dashboard }, 'listening');
    if (dashboard && process.stderr.isTTY) process.stderr.write(`\nOpen the dashboard (once only): ${dashboard}\n\n`);

    await stopped;
    logger.info('stopping');
    await withdraw();
    await close();
  } finally {
    await waybill.close();
  }
  logger.info('stopped');
}
