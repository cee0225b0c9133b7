import { once } from 'node:events';
import { connect } from 'node:net';
import { afterFile } from '../support/cleanup.ts';
import { token } from '../support/client.ts';

type Part = string | Uint8Array;

export const int16 = (...values: number[]) => Buffer.from(Int16Array.from(values).buffer).swap16();
export const int32 = (...values: number[]) => Buffer.from(Int32Array.from(values).buffer).swap32();

/** A string is sent with its terminator. Start-up messages have no tag. */
export function frame(tag: string, ...parts: Part[]): Buffer {
  const body = Buffer.concat(parts.map((part) => (typeof part === 'string' ? Buffer.from(`${part}\0`) : part)));
  return Buffer.concat([Buffer.from(tag, 'latin1'), int32(body.length + 4), body]);
}

export const STARTUP = frame('', int32(3 << 16), 'user', 'bi', '');
export const SYNC = frame('S');
export const parse = (name: string, text: string, ...oids: number[]) =>
  frame('P', name, text, int16(oids.length), int32(...oids));
export const execute = (portal = '', rows = 0) => frame('E', portal, int32(rows));

export function bind(statement: string, { portal = '', values = [] as Buffer[], binary = 0 } = {}): Buffer {
  const sized = values.flatMap((value) => [int32(value.length), value]);
  return frame('B', portal, statement, int16(1, binary, values.length), ...sized, int16(1, binary));
}

export interface Reply {
  readonly tags: string;
  /** The SQLSTATE of each error. */
  readonly errors: string[];
  /** The first cell of each row. */
  readonly cells: Buffer[];
  readonly bodies: Buffer[];
}

/** Speaks the protocol byte by byte, for what no driver will send. */
export async function rawClient(port: number) {
  const socket = connect({ port, host: '127.0.0.1', noDelay: true });
  afterFile(() => socket.destroy());
  await once(socket, 'connect');
  const chunks = socket[Symbol.asyncIterator]();
  let pending = Buffer.alloc(0);

  /** Reads up to ReadyForQuery. If the connection ends first, the tags end in a full stop. */
  async function reply(): Promise<Reply> {
    const read = { tags: '', errors: [] as string[], cells: [] as Buffer[], bodies: [] as Buffer[] };
    while (!/[Z.]$/.test(read.tags)) {
      if (pending.length < 5 || pending.length <= pending.readInt32BE(1)) {
        const { value } = await chunks.next().catch(() => ({ value: undefined }));
        if (value) pending = Buffer.concat([pending, value]);
        else read.tags += '.';
        continue;
      }
      const [tag, body] = [pending.toString('latin1', 0, 1), pending.subarray(5, pending.readInt32BE(1) + 1)];
      pending = pending.subarray(body.length + 5);
      read.tags += tag;
      read.bodies.push(body);
      if (tag === 'E') read.errors.push(/\0C(\w{5})\0/.exec(body.toString())?.[1] ?? '');
      if (tag === 'D') read.cells.push(body.subarray(6, 6 + body.readInt32BE(2)));
    }
    return read;
  }

  const send = (...messages: Buffer[]) => {
    socket.write(Buffer.concat(messages));
    return reply();
  };
  return {
    socket,
    send,
    reply,
    signIn: (claims?: Record<string, unknown>) => send(STARTUP, frame('p', token(claims))),
  };
}
