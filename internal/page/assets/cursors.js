// Cursors, and how far behind they are.

import {$, h, show} from './dom.js';
import {latency, seconds} from './format.js';
import {badge, empty, name, someOf} from './parts.js';

export function showCursors({cursors, cursor_count: all}) {
  show($('cursor-count'), someOf(cursors.length, all, 'furthest behind'));
  show($('cursor-rows'), cursors.length ? h('ul', {class: 'list'}, cursors.map(cursor)) : empty('No tree has a cursor.'));
}

function cursor(c) {
  const lag = seconds(c.lag), notes = [c.holds_log && 'holds the log', !c.fresh && 'idle'].filter(Boolean);
  // Lag is counted to the tree's last write, so it is zero if only that is left.
  const place = lag > 0 ? h('span', {}, `${latency(lag)} behind`) : h('span', {class: 'muted'}, c.holds_log ? 'at the last write' : 'caught up');
  return h('li', {'data-key': `${c.tree}\n${c.name}`},
    h('p', {class: 'apart'}, name(c.name), c.gap ? badge('saturated', 'gap') : place),
    h('p', {class: 'apart why'}, h('span', {}, 'on ', name(c.tree)), h('span', {}, notes.join(', '))));
}
