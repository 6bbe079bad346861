import { useState } from 'preact/hooks';
import { signIn } from '../api/session.js';
import logo from '../icon.svg';

export function SignInPage({ refusal }: { refusal: Error | undefined }) {
  const [failure, setFailure] = useState<Error>();
  const error = failure ?? refusal;

  function submit(event: SubmitEvent) {
    event.preventDefault();
    const token = String(new FormData(event.target as HTMLFormElement).get('token'));
    signIn({ token }).catch(setFailure);
  }

  return (
    <main class="gate">
      <form class="card" onSubmit={submit}>
        <h1 class="brand">
          <img src={logo} alt="" /> Sign in to Waybill
        </h1>
        <p class="muted">
          Follow the link that <code>waybill serve</code> printed as it started, or paste a token.
        </p>
        <label>
          Token
          <input name="token" type="password" placeholder="wb_…" autocomplete="current-password" required />
        </label>
        {error && (
          <p class="alarming" role="alert">
            {error.message}
          </p>
        )}
        <button type="submit" class="primary">
          Sign in
        </button>
        <p class="muted">Beside the link it names the admin token's file. For a read-only token:</p>
        <code class="command">npx waybill tokens create viewer --inspect '**' --read '**'</code>
      </form>
    </main>
  );
}
