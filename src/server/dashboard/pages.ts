import { readdir, readFile } from 'node:fs/promises';
import { extname } from 'node:path';
import type { FastifyInstance } from 'fastify';
import { WaybillError } from '../../support/errors.js';

const built = new URL('../../dashboard/', import.meta.url);

const types: Record<string, string> = {
  '.js': 'text/javascript; charset=utf-8',
  '.css': 'text/css; charset=utf-8',
  '.svg': 'image/svg+xml',
};

/** The files that Vite has built. They tell nothing of what is stored, and need no session. */
export function mountPages(app: FastifyInstance): void {
  app.get('/', async ({ originalUrl }, reply) => {
    // The page's addresses are all relative, so its own must end in a slash.
    const lastPart = originalUrl.split('?')[0]?.split('/').at(-1);
    if (lastPart) return reply.redirect(`./${lastPart}/`);
    return reply.type('text/html; charset=utf-8').send(await readFile(new URL('index.html', built)));
  });

  app.get<{ Params: { name: string } }>('/assets/:name', async ({ params: { name } }, reply) => {
    const assets = new URL('assets/', built);
    if (!(await readdir(assets)).includes(name)) {
      throw new WaybillError('NOT_FOUND', 'This version of the dashboard has no such file. Reload the page.');
    }
    // Each name holds a hash of its content.
    reply.header('cache-control', 'max-age=31536000, immutable').type(types[extname(name)] ?? 'text/plain');
    return readFile(new URL(name, assets));
  });
}
