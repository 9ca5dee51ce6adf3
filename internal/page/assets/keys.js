// The key browser. It reads only when it is asked to, since a page counts against a tenant's rate.

import {Refusal, call} from './api.js';
import {fromBase64, spelt, typedToBase64, versionOf} from './bytes.js';
import {$, h, show} from './dom.js';
import {count, plural, seconds, size, span, word} from './format.js';
import {empty, name, pager, table} from './parts.js';
import {describe} from './value.js';

const pageSize = 25, keyBytes = 120;
const timeoutMillis = 120000; // One value may be 16 MiB.
const columns = [['Key'], ['Value'], ['Size', 'number'], ['Expires in', 'number spare'], ['Version', 'spare']];

let page = null; // {tree, trail, entries, rest}: the trail is the range of each page up to this one
let opened = null; // an entry
let turn = 0; // A reply counts only while this is what it was.

export function openKeys(tree) {
  $('key-form').reset();
  $('key-tree').value = tree;
  $('key-prefix').focus({preventScroll: true});
  readFirst().then(() => $('keys').scrollIntoView());
}

export function closeKeys() {
  turn++;
  page = opened = null;
  $('keys').ariaBusy = false;
  $('key-form').reset();
  showInstead();
}

function showInstead(message) {
  show($('key-rows'), message);
  show($('key-pager'));
}

const readFirst = () => read($('key-tree').value, [{prefix: typedToBase64($('key-prefix').value), reverse: $('key-reverse').checked}]);

async function read(tree, trail) {
  const mine = ++turn;
  $('keys').ariaBusy = true;
  const [reply, error] = await call('Page', {tree, range: trail.at(-1), size: pageSize}, timeoutMillis).then(r => [r], e => [null, e]);
  if (mine !== turn) return;
  $('keys').ariaBusy = false;
  if (error) {
    const why = error instanceof Refusal ? error.message : 'the server did not answer';
    return showInstead(h('p', {class: 'empty problem', role: 'alert'}, `The keys were not read: ${why}.`));
  }
  page = {tree, trail, entries: reply.entries.map(entryOf), rest: reply.rest};
  opened = null;
  draw();
}

function entryOf(e) {
  const bytes = fromBase64(e.value);
  return {id: e.key, key: fromBase64(e.key), bytes, ttl: seconds(e.ttl), version: versionOf(e.version), ...describe(word(e.type), bytes)};
}

function draw() {
  const {tree, trail, entries, rest} = page;
  if (!entries.length && trail.length === 1) return showInstead(empty(trail[0].prefix ? 'No key has that prefix.' : 'That tree has no keys.'));
  show($('key-rows'), table('keys', columns, entries.map(e => [row(e), e === opened && detail(e)])));
  show($('key-pager'), pager([name(tree), `, page ${count(trail.length)}: ${plural(entries.length, 'key')}`],
    trail.length > 1 && (() => read(tree, trail.slice(0, -1))), rest && (() => read(tree, [...trail, rest]))));
}

const expiry = e => e.ttl > 0 ? span(Math.ceil(e.ttl)) : 'never';

function row(e) {
  const toggle = () => {
    opened = e === opened ? null : e;
    draw();
  };
  return h('tr', {'data-key': e.id},
    h('th', {scope: 'row'}, h('button', {type: 'button', class: 'link', 'aria-expanded': e === opened, onclick: toggle},
      e.key.length ? name(spelt(e.key, keyBytes)) : h('span', {class: 'kind'}, 'empty'))),
    h('td', {class: 'line'}, e.kind && h('span', {class: 'kind'}, e.kind), name(e.line)),
    h('td', {class: 'number'}, size(e.bytes.length)),
    h('td', {class: `number spare ${e.ttl > 0 ? '' : 'zero'}`}, expiry(e)),
    h('td', {class: 'spare version'}, e.version));
}

function detail(e) {
  return h('tr', {class: 'detail', 'data-key': `${e.id} detail`}, h('td', {colspan: columns.length},
    e.key.length > keyBytes && h('pre', {class: 'text', tabindex: 0, 'aria-label': 'The whole key'}, spelt(e.key, Infinity)),
    e.whole(),
    h('p', {class: 'apart'},
      h('span', {class: 'why'}, `${plural(e.bytes.length, 'byte')} · expires ${e.ttl > 0 ? 'in ' : ''}${expiry(e)} · version ${e.version}`),
      h('button', {type: 'button', onclick: () => save(e.bytes)}, 'Save the value'))));
}

function save(bytes) {
  const href = URL.createObjectURL(new Blob([bytes], {type: 'application/octet-stream'}));
  h('a', {href, download: 'value.bin'}).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

$('key-form').onsubmit = event => {
  event.preventDefault();
  readFirst();
};
