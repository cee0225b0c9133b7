import 'graphiql/setup-workers/vite';
import 'graphiql/style.css';
import './graphiql.css';
import { GraphiQL } from 'graphiql';
import type { ReactNode } from 'react';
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

function Editor(): ReactNode {
  const opened = new URLSearchParams(location.hash.slice(1)).get('query');
  return (
    <GraphiQL
      transport={transport}
      forcedTheme={useTheme()}
      defaultQuery={FIRST_QUERY}
      initialQuery={opened ?? undefined}
      showPersistHeadersSettings={false}
    />
  );
}

mount(<Editor />);
