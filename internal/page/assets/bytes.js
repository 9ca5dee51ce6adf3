// Keys and values are any bytes. These turn them into text, and back.

const strict = {fatal: true, ignoreBOM: true};
const hex = (n, digits = 2) => n.toString(16).padStart(digits, '0');

export function fromBase64(text) {
  const binary = atob(text), bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return bytes;
}

// In what is typed, \xff is one byte.
export function typedToBase64(typed) {
  const bytes = typed.split(/\\x([0-9a-fA-F]{2})/).flatMap((part, i) => i % 2 ? parseInt(part, 16) : [...new TextEncoder().encode(part)]);
  return btoa(bytes.map(byte => String.fromCharCode(byte)).join(''));
}

// Returns the first bytes as a string, or null if they are not UTF-8.
export function utf8(bytes, most) {
  try {
    return new TextDecoder('utf-8', strict).decode(bytes.subarray(0, most), {stream: bytes.length > most});
  } catch {
    return null;
  }
}

// Returns the first bytes, whatever they are. If they are not UTF-8, those past ASCII become lone
// surrogates, which dom.js shows as \xff.
export function spelt(bytes, most) {
  const text = utf8(bytes, most) ?? Array.from(bytes.subarray(0, most), byte => String.fromCharCode(byte < 0x80 ? byte : 0xdc00 + byte)).join('');
  return bytes.length > most ? `${text}…` : text;
}

export const hexOf = bytes => Array.from(bytes, byte => hex(byte)).join(' ');

export function hexDump(bytes) {
  const lines = [];
  for (let at = 0; at < bytes.length; at += 16) {
    const row = bytes.subarray(at, at + 16);
    lines.push(`${hex(at, 4)}  ${hexOf(row).padEnd(47)}  ${String.fromCharCode(...row).replace(/[^ -~]/g, '.')}`);
  }
  return lines;
}

export const versionOf = ({clock, origin}) => `${hex(BigInt(clock), 16)}-${hex(BigInt(origin), 16)}`;
