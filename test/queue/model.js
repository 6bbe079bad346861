const hasEnded = ({ state }) => ['done', 'dead', 'cancelled'].includes(state);

/** What the docs say a queue does, as plainly as it can be written. Ids are positions in `jobs`. */
export class Model {
  jobs = [];
  paused = false;
  #starts = [];
  #aliases = new Map();

  constructor(clock, settings) {
    this.clock = clock;
    this.settings = settings;
  }

  get now() {
    return this.clock.now();
  }

  add({ delay = 0, priority = 0, startBy, key, after = [], onInputFailure, dedupe, debounce }) {
    const alias = dedupe ? `dedupe ${dedupe.id}` : debounce && `debounce ${debounce.id}`;
    const last = this.#aliases.get(alias);
    if (last && dedupe && (!hasEnded(last) || this.now < last.endedAt + last.window)) return last.id;

    const content = {
      priority,
      runAt: this.now + (debounce?.delay ?? delay),
      startBy: this.now + (startBy ?? Infinity),
    };
    if (last && debounce && !hasEnded(last) && !last.started) {
      return Object.assign(last, content, { state: last.state === 'blocked' ? 'blocked' : 'delayed' }).id;
    }
    const line = key ?? (debounce && alias);
    const job = {
      id: this.jobs.length,
      ...content,
      line,
      after,
      onInputFailure,
      attempt: 0,
      window: dedupe?.for ?? 0,
    };
    this.jobs.push(job);
    if (alias) this.#aliases.set(alias, job);
    this.#open(job);
    return job.id;
  }

  claim(take) {
    const { globalConcurrency, rateLimit, keyRateLimit } = this.settings;
    const within = ({ per }) => this.#starts.filter(({ at }) => at >= this.now - per);
    const running = this.#inState('running').length;
    const room = this.paused
      ? 0
      : Math.min(take, globalConcurrency - running, rateLimit.max - within(rateLimit).length);
    const ready = this.#inState('waiting').sort((a, b) => b.priority - a.priority || a.runAt - b.runAt || a.id - b.id);

    const started = [];
    for (const job of ready.slice(0, room)) {
      const ofKey = within(keyRateLimit).filter(({ line }) => line && line === job.line);
      if (ofKey.length >= keyRateLimit.max)
        Object.assign(job, { state: 'delayed', runAt: ofKey[0].at + keyRateLimit.per + 1 });
      else started.push(Object.assign(job, { state: 'running', started: true, attempt: job.attempt + 1 }));
    }
    this.#starts.push(...started.map(({ line }) => ({ line, at: this.now })));
    return started.map(({ id }) => id);
  }

  finish(id, how) {
    const job = this.jobs[id];
    const { attempts, backoff } = this.settings;
    if (how === 'done') this.#end(job, 'done');
    else if (how === 'snooze')
      Object.assign(job, { state: 'delayed', runAt: this.now + 500, startBy: Infinity, attempt: job.attempt - 1 });
    else if (how === 'release') Object.assign(job, { state: 'waiting', attempt: job.attempt - 1 });
    else if (how === 'permanent' || job.attempt >= attempts) this.#end(job, 'dead');
    else Object.assign(job, { state: 'delayed', runAt: this.now + backoff.delay });
  }

  cancel(id) {
    if (!hasEnded(this.jobs[id])) this.#end(this.jobs[id], 'cancelled');
  }

  retry(id) {
    const job = this.jobs[id];
    if (job.state === 'delayed') Object.assign(job, { state: 'waiting', runAt: this.now });
    else if (hasEnded(job) && job.state !== 'done')
      this.#open(Object.assign(job, { runAt: this.now, attempt: 0, startBy: Infinity }));
  }

  /** Makes every move that follows by itself, and gives each job's state. */
  settle() {
    while (this.jobs.some((job) => this.#moveOn(job)));
    return this.jobs.map(({ state }) => state);
  }

  #moveOn(job) {
    if (hasEnded(job) || job.state === 'running') return false;
    const { state, runAt } = job;
    if (job.attempt === 0 && job.startBy <= this.now) this.#end(job, 'dead');
    else if (state === 'delayed' && runAt <= this.now) job.state = 'waiting';
    else if (state === 'blocked') {
      const ended = job.pending.filter(hasEnded);
      job.pending = job.pending.filter((input) => !hasEnded(input));
      const others = this.jobs.filter(
        (other) => other !== job && job.line && other.line === job.line && !hasEnded(other),
      );
      if (job.onInputFailure !== 'continue' && ended.some((input) => input.state !== 'done')) this.#end(job, 'dead');
      else if (job.pending.length === 0 && others.every((other) => other.state === 'blocked' && other.id > job.id)) {
        Object.assign(job, runAt > this.now ? { state: 'delayed' } : { state: 'waiting', runAt: this.now });
      }
    }
    return job.state !== state;
  }

  #open(job) {
    job.pending = job.after.map((id) => this.jobs[id]);
    job.state = job.line || job.after.length > 0 ? 'blocked' : 'delayed';
  }

  #end(job, state) {
    Object.assign(job, { state, endedAt: this.now });
  }

  #inState(state) {
    return this.jobs.filter((job) => job.state === state);
  }
}
