// What an entry holds: a line for its row, and a bounded view of the rest.

import {hexDump, hexOf, spelt, utf8} from './bytes.js';
import {fieldsOf, sumOf} from './crdt.js';
import {h} from './dom.js';
import {count, plural, size} from './format.js';

const lineBytes = 120, textBytes = 16 << 10, dumpBytes = 1 << 10, itemBytes = 200, itemsShown = 100;

const lines = (kind, all) => h('pre', {class: kind, tabindex: 0}, all.map(line => [line, new Text('\n')]));
const note = text => h('p', {class: 'why'}, text);

// Returns {kind, line, whole()}. The kind is empty for text.
export function describe(type, bytes) {
  if (type === 'bytes') return plain(bytes);
  if (type === 'set' || type === 'map') return keyed(type, bytes);
  const [{values} = {values: []}] = fieldsOf(bytes);
  if (type === 'counter') return listed(type, count(sumOf(values)), [String(sumOf(values))], 1);
  if (type === 'register') return {...plain(values.at(-1) ?? new Uint8Array()), kind: type};
  return listed(type, plural(values.length, 'value'), values.slice(0, itemsShown).map(value => spelt(value, itemBytes)), values.length);
}

function plain(bytes) {
  const text = utf8(bytes, textBytes);
  const cut = most => bytes.length > most && note(`The first ${size(most)} of ${size(bytes.length)}.`);
  if (text === null || text.includes('\0')) {
    return {kind: 'binary', line: hexOf(bytes.subarray(0, lineBytes / 3)), whole: () => [lines('dump', hexDump(bytes.subarray(0, dumpBytes))), cut(dumpBytes)]};
  }
  return {kind: bytes.length ? '' : 'empty', line: spelt(bytes, lineBytes), whole: () => [lines('text', text.split('\n')), cut(textBytes)]};
}

function keyed(type, bytes) {
  const items = [];
  let all = 0;
  for (const {name, values} of fieldsOf(bytes)) {
    if (all++ >= itemsShown) continue;
    items.push([spelt(name, itemBytes), type === 'map' && [h('span', {class: 'muted'}, ' → '), spelt(values.at(-1), itemBytes)]]);
  }
  return listed(type, plural(all, type === 'map' ? 'field' : 'member'), items, all);
}

function listed(kind, line, items, all) {
  return {kind, line, whole: () => [lines('text', items), all > items.length && note(`The first ${count(items.length)} of ${count(all)}.`)]};
}
