// A page of trees. The server searches, sorts and pages them.

import {$, h, show} from './dom.js';
import {age, count, rate, size, word} from './format.js';
import {openKeys} from './keys.js';
import {empty, name, pager, stateBadge, table} from './parts.js';

const pageSize = 10;
const columns = [['Tree'], ['State'], ['Accepted/s', 'number'], ['Refused/s', 'number'], ['Queued', 'number spare']];

let offset = 0, changed;

export const treeRequest = () => ({match: $('match').value.trim().toWellFormed(), offset, limit: pageSize});

export function onTreeRequest(listener) {
  changed = listener;
}

export function resetTrees() {
  $('match').value = '';
  offset = 0;
}

function turnTo(first) {
  offset = Math.max(first, 0);
  changed();
}

export function showTrees({trees, matched, tree_count: all, at}) {
  if (offset > 0 && offset >= matched) return turnTo((Math.ceil(matched / pageSize) - 1) * pageSize);
  const none = all ? 'No tree has that in its name.' : 'No trees yet. The first write makes one.';
  show($('tree-rows'), trees.length ? table('trees', columns, trees.map(tree => row(tree, at))) : empty(none));
  const end = offset + trees.length;
  show($('tree-pager'), matched > pageSize && pager(`${count(offset + 1)} to ${count(end)} of ${count(matched)}, worst and busiest first`,
    offset > 0 && (() => turnTo(offset - pageSize)), end < matched && (() => turnTo(offset + pageSize))));
}

function row(t, now) {
  const number = (n, text, style = '') => h('td', {class: `number ${n > 0 ? '' : 'zero'} ${style}`}, text);
  const troubled = word(t.state) !== 'healthy';
  return h('tr', {'data-key': t.tree},
    h('th', {scope: 'row'}, h('button', {type: 'button', class: 'link', title: 'Read its keys', onclick: () => openKeys(t.tree)}, name(t.tree))),
    h('td', {class: 'state'}, stateBadge(t.state), troubled && t.since && h('span', {class: 'muted'}, ` for ${age(t.since, now)}`),
      t.why && h('p', {class: 'why'}, t.why)),
    number(t.accepted, rate(t.accepted)),
    number(t.refused, rate(t.refused), 'refused'),
    number(t.queued_writes, t.queued_writes > 0 ? [count(t.queued_writes), h('span', {class: 'muted'}, ` · ${size(t.queued_bytes)}`)] : '0', 'spare'));
}

$('match').oninput = () => turnTo(0);

document.addEventListener('keydown', event => {
  if (event.key === '/' && !event.ctrlKey && !event.metaKey && !(event.target instanceof HTMLInputElement)) {
    event.preventDefault();
    $('match').focus();
  }
});
