/** What the queue's transactions announce. */
export const topics = {
  /** A job of this queue may be ready to claim. */
  ready: (queue: string) => `ready:${queue}`,
  /** A job of this queue has stopped running, ended or been deleted, or the queue's limits have changed. */
  ended: (queue: string) => `ended:${queue}`,
  /** A job has been taken from this client. */
  taken: (clientId: number) => `taken:${clientId}`,
  /** A transaction has left a nudge. */
  nudged: 'nudged',
  /** A job has been given a time to wait for. */
  delayed: 'delayed',
  delayedIn: (queue: string) => `delayed:${queue}`,
  /** A job that this peer has is to be cancelled, or has others that can follow it. */
  forPeer: (peer: number) => `peer:${peer}`,
  /** A job has been given a time to start by. */
  expiring: 'expiring',
  scheduled: 'scheduled',
  /** A running job has been given a deadline. */
  deadline: 'deadline',
};
