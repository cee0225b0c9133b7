import 'graphiql/setup-workers/vite';
import 'graphiql/style.css';
import './graphiql.css';
import { GraphiQL } from 'graphiql';
import type { ReactNode } from 'react';
import { useTheme } from '../shell/theme.ts';
import { mount } from '../ui/mount.ts';
import { transport } from './transport.ts';

const FIRST_QUERY = `# Each view is a root field: selected dimensions group, selected measures aggregate.
# Press Ctrl+Space for suggestions and Ctrl+Enter to run.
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
