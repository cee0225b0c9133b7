import { CircleUserRound, LogOut, Moon, Sun } from 'lucide-react';
import { type ReactNode, useEffect, useState } from 'react';
import type { Catalog } from '../api/catalog.ts';
import { signOut, token } from '../api/session.ts';
import { Popover } from '../ui/popover.tsx';
import logo from './logo.svg';
import { PAGES } from './pages.tsx';
import { addressOf, useRoute } from './route.ts';
import { TokenForm } from './sign-in.tsx';
import { chosenTheme, useTheme } from './theme.ts';
import { ViewAsButton } from './view-as.tsx';

type Caller = Catalog['caller'] | undefined;

function Account({ caller }: { caller: Caller }): ReactNode {
  const trigger = (
    <button type="button" className="button quiet" aria-label="Account">
      <CircleUserRound />
    </button>
  );
  const signedIn = (
    <div className="menu">
      <p className="note">
        <strong>{caller?.subject ?? 'Signed in'}</strong>
        <br />
        {caller?.profiles.join(', ')}
      </p>
      <button type="button" className="item" onClick={signOut}>
        <LogOut aria-hidden />
        Sign out
      </button>
    </div>
  );
  return (
    <Popover label="Account" trigger={trigger} align="end">
      {() => (token.get() ? signedIn : <TokenForm />)}
    </Popover>
  );
}

export function Header({ caller }: { caller: Caller }): ReactNode {
  const route = useRoute();
  const otherTheme = useTheme() === 'dark' ? 'light' : 'dark';
  // A look at another page should not cost the query that was being built.
  const [lastQuery, setLastQuery] = useState<Record<string, string>>({});
  useEffect(() => {
    if (route.page === 'explore') setLastQuery(Object.fromEntries(route.parameters));
  }, [route]);
  return (
    <header className="top-bar">
      <a className="brand" href={addressOf('explore')}>
        <img src={logo} alt="" />
        Baseview
      </a>
      <nav aria-label="Pages">
        {PAGES.filter(({ forAdmins }) => !forAdmins || caller?.isAdmin).map(({ name, title, icon: Icon }) => (
          <a
            key={name}
            href={addressOf(name, name === 'explore' ? lastQuery : {})}
            aria-current={name === route.page ? 'page' : undefined}
          >
            <Icon aria-hidden />
            {title}
          </a>
        ))}
      </nav>
      <span className="spacer" />
      {caller?.isAdmin && <ViewAsButton />}
      <button
        type="button"
        className="button quiet"
        aria-label={`Use the ${otherTheme} theme`}
        onClick={() => chosenTheme.set(otherTheme)}
      >
        {otherTheme === 'dark' ? <Moon /> : <Sun />}
      </button>
      <Account caller={caller} />
    </header>
  );
}
