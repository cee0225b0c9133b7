import '@fontsource-variable/inter';
import './styles/base.css';
import './styles/controls.css';
import './styles/layout.css';
import { clearTab, dropAddressOfEarlierCaller, onNewSession, takeTokenFromAddress } from './api/session.ts';
import { App } from './shell/app.tsx';
import { mount } from './ui/mount.ts';

onNewSession(clearTab);
for (const readAddress of [takeTokenFromAddress, dropAddressOfEarlierCaller]) {
  readAddress();
  // Going to another address in a tab that already shows the studio does not load the page again.
  window.addEventListener('hashchange', readAddress);
}

mount(<App />);
