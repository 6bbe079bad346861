import { randomBytes } from 'node:crypto';
import { cpSync, mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { open } from '../../dist/index.js';
import { serve } from '../../dist/server/index.js';
import { certificate } from '../support/certificate.js';
import { root } from '../support/processes.js';
import { startNode } from '../support/reports.js';
import { anyPorts, PostgresPlace } from '../support/targets.js';

async function makeNode(folder, fill) {
  const node = await open(folder, { thread: false });
  await fill(node).finally(() => node.close());
}

async function giveDatabase(project) {
  const [place, name] = [new PostgresPlace(), `shop_${randomBytes(4).toString('hex')}`];
  await (await place.connect())(`create database ${name}`);
  const url = place.url.replace(/\w+$/, name);
  await (await new PostgresPlace(url).connect())('create table public.orders (id integer)');
  project.standIns['postgres://db/shop'] = url;
}

function giveSecrets(project, ...tokenFiles) {
  const { cert, key } = certificate();
  for (const name of ['cert.pem', 'analyzer-ca.pem']) project.write(name, readFileSync(cert));
  project.write('key.pem', readFileSync(key));
  for (const name of tokenFiles) project.write(name, 'secret\n');
}

/** For some pages, what their reader is taken to have already, and what that `needs` of this machine. */
export const givens = {
  'README.md': { make: ({ folder }) => cpSync(join(root, 'docs'), join(folder, 'docs'), { recursive: true }) },
  'docs/cli.md': { make: (project) => project.write('app.log', 'a line\n') },
  'docs/configuration.md': { needs: 'openssl', make: (project) => giveSecrets(project, 'hub-token') },
  'docs/patterns.md': { needs: 'postgres', make: giveDatabase },

  // These two URLs are only shown, and never called.
  'docs/dashboard.md': { make: ({ standIns }) => Object.assign(standIns, { 'http://localhost:3000': '' }) },
  'docs/placement.md': { make: ({ standIns }) => Object.assign(standIns, { 'http://10.0.0.7:8080': 'w1' }) },

  'docs/operations.md': {
    needs: 'postgres',
    async make(project) {
      await giveDatabase(project);
      // Folders stand in for buckets, since an S3 server takes longer to start than all the examples do to run.
      for (const [name, folder] of Object.entries({
        '/var/lib/waybill': 'lib',
        '/backups': 'backups',
        's3://shop': 's3',
      })) {
        project.standIns[name] = join(project.folder, folder);
        mkdirSync(project.standIns[name]);
      }
      for (const folder of ['waybill-data', 'lib/data']) {
        await makeNode(join(project.folder, folder), async (node) => {
          await node.queue('scans').add(1, { files: { scan: Buffer.from('scan') } });
          await (await serve(node, anyPorts)).close();
        });
      }
    },
  },

  'docs/shuffler.md': {
    needs: 'openssl',
    /** The outbox's example goes on from the page's first one. */
    beforeJs: `
      import { open } from 'waybill';
      import { seal } from 'waybill/report';
      const site = await open('./site');
      const { token, tls, timeout, keys } = JSON.parse(process.env.GIVEN);`,
    async make(project) {
      giveSecrets(project, 'analyzer-token');
      await makeNode(join(project.folder, 'waybill-data'), async ({ analyzer }) => {
        await analyzer.configure('app/theme');
        await analyzer.configure('app/vote', { randomize: { values: ['yes', 'no'], epsilon: 1 } });
      });
      const { node, server } = await startNode();
      for (const role of [node.analyzer, node.shuffler]) await role.configure('site/scans', { development: true });
      const keys = { shuffler: await node.shuffler.publicKey(), analyzer: await node.analyzer.publicKey() };
      project.env.GIVEN = JSON.stringify({ token: server.token, keys });
      Object.assign(project.standIns, { 'https://reports.example': server.httpUrl, 'or grpcs://': '' });
    },
  },
};
