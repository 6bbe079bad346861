import { fork } from 'node:child_process';
import { EventEmitter, once } from 'node:events';
import { fileURLToPath } from 'node:url';

const pathOf = (file) => fileURLToPath(new URL(`actors/${file}`, import.meta.url));

/** One role, which one process after another plays. It emits what its process tells. */
export class Actor extends EventEmitter {
  /** Where it listens, if it is a server and is up. */
  port;
  #child;
  #lives = 0;
  #file;
  #script;
  #onCrash;

  constructor(name, file, script, onCrash) {
    super();
    this.name = name;
    this.#file = file;
    this.#script = script;
    this.#onCrash = onCrash;
  }

  get pid() {
    return this.#child.pid;
  }

  async start() {
    const life = ++this.#lives;
    const by = `${this.name}.${life}`;
    const env = {
      ...process.env,
      TORTURE_SCRIPT: JSON.stringify({ ...this.#script, life, by }),
      NODE_OPTIONS: `--require ${JSON.stringify(pathOf('meter.cjs'))}`,
    };
    // Six processes share the cores, so threads that help with collection would only wait for each other.
    const child = fork(pathOf(this.#file), {
      env,
      execArgv: ['--expose-gc', '--single-threaded-gc'],
      stdio: ['ignore', 'ignore', 'pipe', 'ipc'],
    });
    this.#child = child;
    let stderr = '';
    child.stderr.on('data', (text) => {
      stderr += text;
    });
    child.on('message', ({ tells, detail }) => this.emit(tells, detail));
    child.on('close', (code, signal) => {
      if (!child.doomed) this.#onCrash(`${by} ended by itself, with ${signal ?? code}. ${stderr}`);
      else if (stderr) this.#onCrash(`${by} wrote to stderr: ${stderr}`);
    });
    [{ port: this.port }] = await once(this, 'ready');
  }

  async ask(asks, ...args) {
    this.#child.send({ asks, args }, () => {});
    return (await once(this, asks))[0];
  }

  signal(name) {
    this.#child.kill(name);
  }

  /** True if it was the kill that ended it. */
  async kill() {
    const child = this.#child;
    if (!child || child.exitCode !== null || child.signalCode !== null) return false;
    this.port = undefined;
    child.doomed = true;
    child.kill('SIGKILL');
    const [, signal] = await once(child, 'close');
    return signal === 'SIGKILL';
  }
}
