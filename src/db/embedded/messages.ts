/** The first byte of the protocol's messages that matter here. A start-up packet begins with its length instead. */
export const STARTUP = 0;
export const [CLOSE, PARSE, QUERY, SYNC, TERMINATE] = [0x43, 0x50, 0x51, 0x53, 0x58];
const CANCEL_REQUEST = 80_877_102;
const HEADER_BYTES = 5;
/** The length of ReadyForQuery. */
export const READY_BYTES = 6;

/** Returns a function that takes a client's bytes as they come, and gives the messages that they complete. */
export function messageSplitter(): (chunk: Buffer) => Buffer[] {
  let chunks: Buffer[] = [];
  let held = 0;
  let needed = HEADER_BYTES;
  return (chunk) => {
    chunks.push(chunk);
    held += chunk.length;
    if (held < needed) return [];
    const messages: Buffer[] = [];
    let rest = Buffer.concat(chunks);
    for (needed = lengthOf(rest); needed <= rest.length; needed = lengthOf(rest)) {
      messages.push(rest.subarray(0, needed));
      rest = rest.subarray(needed);
    }
    chunks = [rest];
    held = rest.length;
    return messages;
  };
}

function lengthOf(bytes: Buffer): number {
  if (bytes.length < HEADER_BYTES) return HEADER_BYTES;
  return Math.max(HEADER_BYTES, bytes[0] === STARTUP ? bytes.readUInt32BE(0) : 1 + bytes.readUInt32BE(1));
}

/** Whether Postgres answers this message with ReadyForQuery. */
export function endsExchange(message: Buffer | undefined): boolean {
  return message?.[0] === SYNC || message?.[0] === QUERY || message?.[0] === STARTUP;
}

/** PGlite cannot be cancelled, and the session outlives each client. */
export function endsConnection(message: Buffer): boolean {
  return message[0] === TERMINATE || (message[0] === STARTUP && message.readUInt32BE(4) === CANCEL_REQUEST);
}

/** The text that starts at an offset into a message's body. */
export function textAt(message: Buffer, offset: number): string {
  return message.toString('utf8', HEADER_BYTES + offset, message.indexOf(0, HEADER_BYTES + offset));
}

export function createMessage(type: number, text = ''): Buffer {
  const message = Buffer.concat([Buffer.alloc(HEADER_BYTES, type), Buffer.from(text)]);
  message.writeUInt32BE(message.length - 1, 1);
  return message;
}

/** The transaction status of the ReadyForQuery that ends a reply, if one does: I, T or E. */
export function statusAfter(reply: Uint8Array): string | undefined {
  const tail = String.fromCharCode(...reply.subarray(-READY_BYTES));
  return tail.startsWith('Z\0\0\0\x05') ? tail[5] : undefined;
}
