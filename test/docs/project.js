import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { root, start } from '../support/processes.js';

/** A reader's project, with Waybill installed, in which the examples of one page are run. */
export class Project {
  /** Each address or path of the manual that is outside the project, and what takes its place. */
  standIns = {};

  constructor(folder) {
    this.folder = folder;
    const bin = join(folder, 'node_modules/.bin');
    mkdirSync(bin, { recursive: true });
    symlinkSync(root, join(folder, 'node_modules/waybill'));
    for (const name of ['zod', 'pg', 'express', '@types']) {
      symlinkSync(join(root, 'node_modules', name), join(folder, 'node_modules', name));
    }
    symlinkSync(join(root, 'dist/cli/main.js'), join(bin, 'waybill'));
    // The real npx is slow to start, and asks the registry for a command that it can't find.
    writeFileSync(join(bin, 'npx'), '#!/bin/sh\nexec "$@"\n', { mode: 0o755 });

    const inherited = Object.entries(process.env).filter(([name]) => !/^(WAYBILL_|AWS_)|_proxy$/i.test(name));
    const anyPorts = { WAYBILL_GRPC: '0', WAYBILL_HTTP: '0' };
    this.env = { ...Object.fromEntries(inherited), ...anyPorts, PATH: `${bin}:${process.env.PATH}` };
  }

  write(name, content) {
    writeFileSync(join(this.folder, name), content);
    return join(this.folder, name);
  }

  /** Fails if the example would still reach anything that this test has not started. */
  localize(code) {
    const names = Object.keys(this.standIns);
    const rest = names.reduce((text, name) => text.replaceAll(name, ''), code);
    expect(rest, 'Give this address or path a stand-in').not.toMatch(/\w:\/\/|\b742[01]\b|\s\/(var|etc|opt|backups)\//);
    if (/\bserve\(/.test(code))
      expect(code, 'Serve on free ports').toMatch(/grpc: '[\d.]+:0', http: (false|'[\d.]+:0')/);
    return names.reduce((text, name) => text.replaceAll(name, this.standIns[name]), code);
  }

  start(command, ...args) {
    return start(command, args, { cwd: this.folder, env: this.env, input: '' });
  }

  /** Starts `waybill serve`, which then stands in for the server on the usual ports. */
  async serve(commandLine) {
    const server = this.start('bash', '-c', `exec ${commandLine}`);
    await expect.poll(() => server.stdout.includes('"listening"') || server.stderr).toBe(true);
    const { grpcUrl, httpUrl } = JSON.parse(/.*"listening".*/.exec(server.stdout)[0]);
    Object.assign(this.standIns, { 'grpc://127.0.0.1:7420': grpcUrl, 'http://127.0.0.1:7421': httpUrl });
  }
}
