import { type ReactNode, type SubmitEvent, useState } from 'react';
import { refusal, signIn } from '../api/session.ts';
import { Notice } from '../ui/states.tsx';
import logo from './logo.svg';
import { useStored } from './store.ts';

export function TokenForm(): ReactNode {
  const [typed, setTyped] = useState('');
  const submit = (event: SubmitEvent): void => {
    event.preventDefault();
    // People paste the whole sign-in link, or a header's value, as readily as the token.
    signIn(typed.trim().replace(/^(.*#token=|Bearer\s+)/i, ''));
  };
  return (
    <form className="stack" onSubmit={submit}>
      <label className="labelled">
        Token
        <input
          type="password"
          required
          autoComplete="off"
          value={typed}
          onChange={(event) => setTyped(event.target.value)}
        />
      </label>
      <button type="submit" className="button primary">
        Sign in
      </button>
    </form>
  );
}

export function SignIn(): ReactNode {
  const reason = useStored(refusal);
  return (
    <main className="sign-in">
      <div className="card stack">
        <img src={logo} alt="" />
        <h1>Sign in to Baseview</h1>
        <p className="muted">Open your sign-in link, or paste a token. This command prints one for an admin:</p>
        <pre className="code">baseview token --profile baseview:admin</pre>
        {reason && <Notice tone="danger">{reason}</Notice>}
        <TokenForm />
      </div>
    </main>
  );
}
