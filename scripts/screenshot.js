// Takes the README's picture of the dashboard. Build first.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { serve } from '../dist/server/index.js';
import { launchBrowser } from '../test/support/browser.js';
import { openSampleNode } from './sample-node.js';

const folder = mkdtempSync(join(tmpdir(), 'waybill-sample-'));
const { waybill } = await openSampleNode(folder);
const server = await serve(waybill, { grpc: false, http: '127.0.0.1:0' });
const browser = await launchBrowser();

const page = await browser.newPage({ viewport: { width: 1280, height: 1010 }, deviceScaleFactor: 1.5 });
await page.goto(await server.signInLink());
await Promise.all([page.getByText('The latest,').waitFor(), page.getByText('Throughput').waitFor()]);
await page.screenshot({ path: 'docs/dashboard.png' });

await Promise.all([browser.close(), server.close()]);
await waybill.close({ grace: 0 });
rmSync(folder, { recursive: true });
