// Usage against limits.

import {$, h, show} from './dom.js';
import {count, size, word} from './format.js';
import {badge, bar, empty, name, someOf} from './parts.js';

export function showLimits({limits, limit_count: all}) {
  const match = $('match').value.trim();
  show($('limit-count'), someOf(limits.length, all, 'fullest') || match && 'that match the search');
  show($('limit-rows'), limits.length ? h('ul', {class: 'list'}, limits.map(limit)) : empty(match ? 'None.' : 'No tree or tenant has a limit.'));
}

function limit({tree, tenant, quota}) {
  const dimension = word(quota.dimension), amount = /bytes|memory/.test(dimension) ? size : count;
  const enforced = quota.limit !== undefined, most = Number(quota.limit ?? quota.advisory), used = Number(quota.used);
  const share = most > 0 ? used / most : 1;
  const notes = [
    !enforced && 'advisory',
    enforced && quota.advisory !== undefined && `advisory at ${amount(quota.advisory)}`,
    quota.refused > 0 && `${count(quota.refused)} refused`,
    quota.would_refuse > 0 && `${count(quota.would_refuse)} would be refused`,
  ].filter(Boolean);
  const level = share >= 1 && enforced ? 'saturated' : share >= 0.8 ? 'throttled' : '', figure = `${count(Math.floor(share * 100))}%`;
  return h('li', {'data-key': `${tree} ${tenant} ${dimension}`},
    h('p', {class: 'apart'}, h('span', {}, !tree && h('span', {class: 'muted'}, 'tenant '), name(tree || tenant)), level ? badge(level, figure) : h('span', {}, figure)),
    bar(share, level, quota.advisory / most),
    h('p', {class: 'apart why'}, h('span', {}, `${dimension}: ${amount(used)} of ${amount(most)}`), h('span', {}, notes.join(', '))));
}
