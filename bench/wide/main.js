// npm run wide -- [--seed TEXT] [--scale FACTOR] [--through INTERFACES] [PATTERN]
// Times each task whose title matches, through each interface, at a small, a usual and ten times the usual size.
import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { parseArgs, promisify } from 'node:util';
import { format, printTable } from '../figures.js';
import { servers } from '../servers.js';
import { tasks } from './tasks.js';

const interfaces = {
  Folder: { server: 'folder', door: 'library' },
  PostgreSQL: { server: 'postgres', door: 'library' },
  gRPC: { server: 'waybill', door: 'library' },
  HTTP: { server: 'waybill', door: 'http' },
  Commands: { server: 'folder', door: 'commands' },
};

const { values, positionals } = parseArgs({
  options: {
    seed: { type: 'string', default: 'wide' },
    scale: { type: 'string', default: '1' },
    through: { type: 'string' },
  },
  allowPositionals: true,
});
const titles = Object.keys(tasks).filter((title) => new RegExp(positionals[0] ?? '').test(title));
const sizes = Object.fromEntries(titles.map((title) => [title, (tasks[title].usual ?? 1000) * values.scale]));
const names = values.through?.split(',') ?? Object.keys(interfaces);

async function measure({ server: kind, door }) {
  const server = await servers[kind]();
  try {
    const spec = JSON.stringify({ ...server, door, sizes, seed: values.seed });
    const { stdout } = await promisify(execFile)(process.execPath, [
      fileURLToPath(new URL('measure.js', import.meta.url)),
      spec,
    ]);
    return stdout.trim().split('\n').map(JSON.parse);
  } finally {
    await server.remove();
  }
}

const columns = [];
for (const name of names) columns.push(await measure(interfaces[name]));
const cellOf = (times) =>
  times
    .filter((ms) => ms !== null)
    .map((ms) => format(ms, 2))
    .join(' / ');
printTable(
  ['Milliseconds for 10, N and 10 N items', 'N', ...names],
  titles.map((title, row) => [title, format(sizes[title]), ...columns.map((all) => cellOf(all[row]))]),
);
