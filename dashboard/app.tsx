import { useEffect, useState } from 'preact/hooks';
import { hasCode } from '../src/support/errors.js';
import { viewer } from './api/client.js';
import { identify, signIn } from './api/session.js';
import { Shell } from './components/shell.js';
import { href, replace, route } from './lib/router.js';
import { useStore } from './lib/store.js';
import { SignInPage } from './pages/sign-in.js';

export function App() {
  const token = useStore(viewer);
  const { parts } = useStore(route);
  const link = parts[0] === 'sign-in' ? parts[1] : undefined;
  // What the sign-in page says, whenever it comes to show.
  const [refusal, setRefusal] = useState<Error>();

  useEffect(() => {
    if (link) follow(link).then(setRefusal);
    else if (!token) identify().catch((error) => hasCode(error, 'UNAUTHENTICATED') || setRefusal(error));
  }, [link]);

  useEffect(() => {
    if (token) setRefusal(new Error('Your session has ended. Sign in again.'));
  }, [token]);

  if (link || (token === undefined && !refusal)) return null;
  return token ? <Shell /> : <SignInPage refusal={refusal} />;
}

/** Gives the refusal, if any. One who is signed in already stays so. */
async function follow(link: string): Promise<Error | undefined> {
  const refusal = await signIn({ link }).catch((error) => error);
  if (refusal) viewer.set(undefined);
  replace(href([]));
  return refusal;
}
