// Changes of state. Trees that changed together share an entry.

import {$, h, show} from './dom.js';
import {count, time, word} from './format.js';
import {badge, empty, name} from './parts.js';
import {maxTransitions} from './poll.js';

const namesShown = 3;

function grouped(transitions) {
  const groups = [];
  for (const t of transitions) {
    const group = groups.at(-1);
    const together = group?.previous === t.previous && group.new === t.new && group.why === t.why && Date.parse(t.at) - Date.parse(group.at) < 1000;
    if (together) group.trees.push(t.tree);
    else groups.push({...t, trees: [t.tree], partial: !group && transitions.length === maxTransitions});
  }
  return groups;
}

export function showTimeline({transitions, at}) {
  const entries = grouped(transitions).reverse().map(group => entry(group, at));
  show($('timeline-rows'), entries.length ? h('ol', {}, entries) : empty('No tree has changed its state.'));
}

function entry(group, now) {
  const others = group.trees.length - namesShown;
  return h('li', {'data-key': `${group.at} ${group.tree}`},
    h('time', {datetime: group.at}, time(group.at, now)),
    h('div', {},
      h('p', {}, badge(word(group.new)), h('span', {class: 'muted'}, ` from ${word(group.previous)}`)),
      h('p', {}, group.trees.slice(0, namesShown).map((tree, i) => [i > 0 && ', ', name(tree)]),
        others > 0 && ` and ${group.partial ? 'at least ' : ''}${count(others)} more`),
      group.why && h('p', {class: 'why'}, group.why)));
}
