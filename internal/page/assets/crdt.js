// Reads the encoded state of a CRDT, whose layout is in crdt/encoding.go.

const dotSize = 16;

// Yields each field's name and its values, the oldest first.
export function* fieldsOf(state) {
  let at = 1; // past the type
  const take = n => state.subarray(at, at += n);
  const length = () => {
    let n = 0, scale = 1, byte;
    do {
      byte = state[at++];
      n += (byte & 0x7f) * scale;
      scale *= 0x80;
    } while (byte & 0x80);
    return n;
  };
  take(length() * dotSize);
  while (at < state.length) {
    const name = take(length());
    const values = Array.from({length: length()}, () => ({clock: view(take(dotSize)).getBigUint64(8, true), data: take(length())}));
    // They come in order of replica, which settles a tie.
    yield {name, values: values.sort((a, b) => Number(a.clock - b.clock)).map(value => value.data)};
  }
}

const view = bytes => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);

export const sumOf = amounts => amounts.reduce((sum, amount) => sum + view(amount).getBigInt64(0, true), 0n);
