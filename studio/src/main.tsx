import '@fontsource-variable/inter';
import './styles/base.css';
import './styles/controls.css';
import './styles/layout.css';
import { clearTab, onNewSession, takeTokenFromAddress } from './api/session.ts';
import { App } from './shell/app.tsx';
import { mount } from './ui/mount.ts';

onNewSession(clearTab);
takeTokenFromAddress();
// Opening a sign-in link in a tab that already shows the studio does not load the page again.
window.addEventListener('hashchange', takeTokenFromAddress);

mount(<App />);
