import { includes } from '../../src/support/key-expr.js';
import type { TokenAction } from '../../src/tokens/messages.js';
import { post, viewer } from './client.js';

export async function identify(): Promise<void> {
  viewer.set(await post('whoami'));
}

export async function signIn(given: { link: string } | { token: string }): Promise<void> {
  await post('sign-in', given);
  await identify();
}

export async function signOut(): Promise<void> {
  await post('sign-out');
  // Nothing that this token saw stays in memory for the next.
  location.reload();
}

/** Whether the viewer has `action` on `name`, or else on anything. It decides what is offered; the server decides the rest. */
export function can(action: TokenAction | 'admin', name?: string): boolean {
  const { admin, allow } = viewer.value ?? {};
  const patterns = action === 'admin' ? [] : (allow?.[action] ?? []);
  return admin || patterns.some((pattern) => name === undefined || includes(pattern, name));
}

export const canSeeQueues = () => can('inspect') || can('manage');
