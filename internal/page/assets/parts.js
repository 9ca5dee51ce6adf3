// What several sections are made of.

import {h, svg} from './dom.js';
import {count, percent, word} from './format.js';

// Each state has a shape of its own, and a sign in it.
const shapes = {
  healthy: ['M8 1a7 7 0 1 0 0 14A7 7 0 0 0 8 1z', 'm5 8.2 2.1 2.1L11 6'],
  throttled: ['M8 1.6 15 14H1z', 'M8 6.2v3.3m0 2.3v.1'],
  saturated: ['M5.1 1h5.8L15 5.1v5.8L10.9 15H5.1L1 10.9V5.1z', 'M4.8 8h6.4'],
  notice: ['M2 2h12v12H2z', 'M8 7.6v3.6M8 4.9v.1'],
};

export function icon(state) {
  const [shape, sign] = shapes[state] ?? shapes.notice;
  return svg('svg', {class: `icon ${state}`, viewBox: '0 0 16 16', 'aria-hidden': true},
    svg('path', {class: 'shape', d: shape}), svg('path', {class: 'sign', d: sign}));
}

export const badge = (state, label = state) => h('span', {class: `badge ${state}`}, icon(state), label);
export const stateBadge = state => badge(word(state));
export const name = text => h('bdi', {class: 'name'}, text);
export const empty = text => h('p', {class: 'empty'}, text);

// A column is its title and its class.
export function table(kind, columns, rows) {
  return h('table', {class: kind},
    h('thead', {}, h('tr', {}, columns.map(([title, style = '']) => h('th', {scope: 'col', class: style}, title)))),
    h('tbody', {}, rows));
}

export function bar(fraction, kind, mark) {
  return h('div', {class: `bar ${kind}`, 'aria-hidden': true},
    h('div', {class: 'fill', style: {width: percent(Math.min(fraction, 1))}}),
    mark < 1 && h('div', {class: 'mark', style: {left: percent(mark)}}));
}

// A button with nowhere to go is not disabled, which would cost it the focus.
export function pager(where, previous, next) {
  const button = (label, go) => h('button', {type: 'button', class: label.toLowerCase(), 'aria-disabled': !go, onclick: go || null}, label);
  return [h('span', {class: 'muted'}, where), (previous || next) && [button('Previous', previous), button('Next', next)]];
}

export const someOf = (shown, all, which) => shown < all ? `the ${count(shown)} ${which}, of ${count(all)}` : '';
