// What the actors and the checks agree on.

export const queueName = 'scans';
export const topic = 'scans/outcome';
export const threshold = 5;
/** The keys of jobs, and of the assignments that fence their writes. */
export const customers = Array.from({ length: 32 }, (_, n) => `customer-${n}`);
export const election = 'foreman';

/** State under `down` is written at the hub, and under `up` at the site. */
export const prefixes = { down: 'site/7/status/', up: 'site/7/notes/' };
export const sharedState = 'site/7/**';

/** The reports that the site sends last. They make up a crowd, which takes all that still wait with it. */
export const lastReport = 'last';

/** What a worker attaches to a job that has a scan. */
export const copyOf = (scan) => Buffer.concat([scan, Buffer.of(1)]);
