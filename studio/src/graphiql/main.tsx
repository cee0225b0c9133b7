import 'graphiql/setup-workers/vite';
import 'graphiql/style.css';
import './graphiql.css';
import { StorageAPI } from '@graphiql/toolkit';
import { GraphiQL } from 'graphiql';
import type { ComponentProps, ReactNode } from 'react';
import { onNewSession, sessionId } from '../api/session.ts';
import { useTheme } from '../shell/theme.ts';
import { mount } from '../ui/mount.ts';
import { transport } from './transport.ts';

const FIRST_QUERY = `# Each view is a root field. The dimensions that you
# select group its rows, and the measures aggregate them.
# Ctrl+Space suggests, and Ctrl+Enter runs.
{
  catalog {
    views {
      name
      dimensions { name }
      measures { name }
    }
  }
}
`;

const ownSession = sessionId.get();

/** GraphiQL saves its editors a moment after each change, which could be after another tab has signed out. */
const storage: NonNullable<ComponentProps<typeof GraphiQL>['storage']> = {
  ...(new StorageAPI().storage as Storage),
  setItem(key, value) {
    if (sessionId.get() === ownSession) localStorage.setItem(key, value);
  },
};

function Editor(): ReactNode {
  const opened = new URLSearchParams(location.hash.slice(1)).get('query');
  return (
    <GraphiQL
      transport={transport}
      storage={storage}
      forcedTheme={useTheme()}
      defaultQuery={FIRST_QUERY}
      initialQuery={opened ?? undefined}
      showPersistHeadersSettings={false}
    />
  );
}

// The studio replaces its frame, but this page can also be open by itself.
onNewSession(() => location.replace(location.pathname));

mount(<Editor />);
