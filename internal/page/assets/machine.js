// The disk's headroom, and what the store holds. Only an admin is told.

import {$, h, show} from './dom.js';
import {count, size} from './format.js';
import {badge, bar} from './parts.js';

export function showMachine({machine: m}) {
  $('machine').hidden = !m;
  show($('machine-rows'), m && [
    headroom(Number(m.disk_free), Number(m.disk_reserve)),
    h('dl', {}, [
      ['Queued writes', size(m.queued_bytes)],
      ['Recent writes in memory', size(m.recent_bytes)],
      [m.compacting ? 'Compaction debt, being paid' : 'Compaction debt', size(m.compaction_debt)],
      ['Open snapshots', count(m.snapshots)],
    ].map(([term, value]) => h('div', {class: 'apart'}, h('dt', {}, term), h('dd', {}, value)))),
  ]);
}

function headroom(free, reserve) {
  if (!free && !reserve) return h('p', {class: 'headroom muted'}, 'Free space is not measured.');
  const room = Math.max(free - reserve, 0);
  return h('div', {class: 'headroom'},
    h('p', {class: 'apart'}, h('span', {}, h('b', {}, size(room)), ' of headroom'), !room && badge('saturated', 'at the reserve')),
    bar(room / Math.max(free, reserve), ''),
    h('p', {class: 'apart why'}, h('span', {}, `${size(free)} free`), h('span', {}, `${size(reserve)} in reserve`)));
}
