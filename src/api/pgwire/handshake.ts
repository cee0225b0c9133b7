import type { SecureContext } from 'node:tls';
import { ANONYMOUS_PROFILE } from '../../access/caller.ts';
import type { Verifier } from '../../access/tokens.ts';
import type { Login } from './environment.ts';
import { refusal } from './errors.ts';
import { MAX_HANDSHAKE_BYTES } from './limits.ts';
import { isSetting, type Settings, withSetting } from './settings.ts';
import { negotiateVersion, PASSWORD_REQUEST } from './wire/backend.ts';
import type { Channel } from './wire/channel.ts';
import { malformed, type StartupMessage } from './wire/frontend.ts';

export interface Encryption {
  readonly context: SecureContext;
  readonly required: boolean;
}

type Opening = Extract<StartupMessage, { kind: 'startup' | 'cancel' }>;
type Startup = Extract<StartupMessage, { kind: 'startup' }>;

const NO = Buffer.from('N');
const MAX_NAME_LENGTH = 63;

/** Settles encryption, and gives the message that says what the client has come for. */
export async function open(channel: Channel, encryption: Encryption | undefined): Promise<Opening> {
  const asked = new Set<string>();
  for (;;) {
    const message = await channel.readStartup();
    if (message.kind === 'startup' || message.kind === 'cancel') return message;
    if (asked.has(message.kind) || channel.encrypted) throw malformed('encryption was already settled');
    asked.add(message.kind);
    if (message.kind === 'ssl' && encryption) channel.startTls(encryption.context);
    else channel.send(NO);
    await channel.flush();
  }
}

/** Settings that Baseview does not have are passed over, since drivers send their own unasked. */
function settingsIn(parameters: ReadonlyMap<string, string>): Settings {
  const options = [...(parameters.get('options') ?? '').matchAll(/(?:-c\s*|--)([\w.-]+)=((?:\\.|\S)*)/g)];
  const given = [
    ...options.map(([, name = '', value = '']) => [name.replaceAll('-', '_'), value.replace(/\\(.)/g, '$1')] as const),
    ...parameters,
  ];
  return given
    .filter(([name]) => isSetting(name))
    .reduce((settings, [name, value]) => withSetting(settings, name, value), {});
}

async function askForToken(channel: Channel): Promise<string> {
  channel.send(PASSWORD_REQUEST);
  await channel.flush();
  const message = await channel.read(MAX_HANDSHAKE_BYTES);
  if (message.kind !== 'password') throw malformed('a password was expected');
  return message.password.trim();
}

export async function signIn(
  channel: Channel,
  { minorVersion, parameters }: Startup,
  verifier: Verifier,
): Promise<Login> {
  const extensions = [...parameters.keys()].filter((name) => name.startsWith('_pq_.'));
  if (minorVersion > 0 || extensions.length) channel.send(negotiateVersion(extensions));
  const user = (parameters.get('user') || 'baseview').slice(0, MAX_NAME_LENGTH);
  const database = (parameters.get('database') || user).slice(0, MAX_NAME_LENGTH);
  const settings = settingsIn(parameters);
  // Many clients cannot send an empty password, so this name stands for having no token.
  const isAnonymous = user === ANONYMOUS_PROFILE;
  const token = isAnonymous ? '' : await askForToken(channel);
  const caller = await verifier.verify(token).catch((error: unknown) => {
    throw token
      ? error
      : refusal('28P01', 'no token was given', 'Use a token as the password, under any user name but "anonymous".');
  });
  return { caller, user, database, settings };
}
