/** A node that is said to have a blob. */
export interface Signpost {
  node: string;
  /** 0 for a leaf, 1 for a normal node, 2 for a server. */
  role: number;
  at: number;
}

const maxSignposts = 4;

export function readSignposts(stored: string): Signpost[] {
  return JSON.parse(stored);
}

/** Servers, then the nodes that relay, then the latest. */
export function byPreference(a: Signpost, b: Signpost): number {
  return b.role - a.role || b.at - a.at;
}

/** Keeps the best few. One of unknown role counts as a leaf. */
export function withSignposts(
  stored: string,
  added: (Omit<Signpost, 'role'> & { role?: number })[],
  without?: string,
): string {
  const byNode = new Map(readSignposts(stored).map((signpost) => [signpost.node, signpost]));
  for (const { node, role, at } of added) {
    const known = byNode.get(node);
    if (at >= (known?.at ?? 0)) byNode.set(node, { node, role: role ?? known?.role ?? 0, at });
  }
  const all = [...byNode.values()].filter(({ node }) => node !== without);
  return JSON.stringify(all.sort(byPreference).slice(0, maxSignposts));
}
