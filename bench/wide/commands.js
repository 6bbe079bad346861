import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

const main = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));

/** The command line, on a folder. Each time includes starting the process. */
export function commandDoor({ url }) {
  async function waybill(args, input) {
    const running = promisify(execFile)(process.execPath, [main, '--url', url, ...args], { maxBuffer: Infinity });
    running.child.stdin.end(input);
    return (await running).stdout.trim();
  }
  const lengthOf = async (args) => JSON.parse(await waybill([...args, '--json'])).length;
  const lines = (records) => records.map((record) => JSON.stringify(record)).join('\n');

  return {
    /** A task of many single calls is timed for one command. */
    oneCall: true,
    add: (queue, data, { key, delay, priority, dedupe, debounce } = {}) => {
      const flags = { key, priority, dedupe: dedupe?.id, debounce: debounce?.id, delay: delay ?? debounce?.delay };
      const given = Object.entries(flags).filter(([, value]) => value !== undefined);
      return waybill(['add', queue, JSON.stringify(data), ...given.map(([name, value]) => `--${name}=${value}`)]);
    },
    addMany: (queue, records) => waybill(['add', queue], lines(records)),
    addNew: (queue, records) => waybill(['add', queue, '--dedupe'], lines(records)),
    runCommands: (queue) => waybill(['work', queue, '--concurrency', '4', '--until-empty', '--', 'true']),
    getJob: (queue, id) => waybill(['jobs', 'show', queue, id]),
    cancelJob: (queue, id) => waybill(['jobs', 'cancel', queue, id]),
    counts: (queue) => waybill(['stats', queue]),
    listJobs: (queue) => lengthOf(['jobs', 'list', queue, '--state', 'waiting']),
    manage: (queue, action, state) => waybill(['jobs', action, queue, '--state', state]),
    schedule: (queue, name, cron) =>
      waybill(['schedules', 'set', queue, name, '--cron', cron, '--timezone', 'Asia/Tokyo']),
    listSchedules: (queue) => lengthOf(['schedules', 'list', queue]),
    createToken: (name) => waybill(['tokens', 'create', name, '--add', 'a']),

    putFile: (path) => waybill(['blobs', 'put', path]),
    saveFile: (id, path) => waybill(['blobs', 'get', id, path]),
    putBytes: (bytes) => waybill(['blobs', 'put', '-'], bytes),
    deleteBlob: (id) => waybill(['blobs', 'rm', id]),

    put: (key, value) => waybill(['state', 'put', key, JSON.stringify(value)]),
    get: (key) => waybill(['state', 'get', key]),
    listKeys: (expression) => lengthOf(['state', 'ls', expression]),
    deleteKeys: (expression) => waybill(['state', 'rm', expression, '--matching']),
  };
}
