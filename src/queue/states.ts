const openStates = ['delayed', 'waiting', 'blocked', 'running', 'forwarded'] as const;
export const endStates = ['done', 'dead', 'cancelled'] as const;
export const jobStates = [...openStates, ...endStates] as const;

export type JobState = (typeof jobStates)[number];
export type EndState = (typeof endStates)[number];

/** The states from which each of an operator's actions can take a job. */
export const actionStates = {
  cancel: openStates,
  retry: ['delayed', 'dead', 'cancelled'],
  purge: jobStates.filter((state) => state !== 'running' && state !== 'forwarded'),
} as const satisfies Record<string, readonly JobState[]>;

export type Action = keyof typeof actionStates;

/** What a schedule does about the ticks that it has missed. */
export const missedChoices = ['once', 'all', 'skip'] as const;

export function isState(state: string | undefined): state is JobState {
  return (jobStates as readonly unknown[]).includes(state);
}

export function hasEnded(state: string): state is EndState {
  return (endStates as readonly string[]).includes(state);
}
