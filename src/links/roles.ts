/** From the lowest. A node has custody of a shared blob until one of a higher role has a copy. */
export const roles = ['leaf', 'normal', 'server'] as const;

export type Role = (typeof roles)[number];

export const serverRole = roles.indexOf('server');
