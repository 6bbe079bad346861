/** What placement's transactions announce. */
export const topics = {
  /** A client has gone, so that every part can free what it held. */
  clientGone: 'client-gone',
  /** A member has gone from some pool. */
  memberGone: 'member-gone',
  /** This member's keys have changed, or it has gone. */
  member: (id: number) => `member:${id}`,
  /** A key of this pool has been released. */
  released: (pool: string) => `released:${pool}`,
  /** A key has been given a time at which it is idle. */
  idle: 'idle-key',
  resigned: (election: string) => `resigned:${election}`,
};
