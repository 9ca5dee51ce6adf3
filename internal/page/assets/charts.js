// The charts, which share a time axis and a crosshair.

import {$, h, show, svg} from './dom.js';
import {compact, latency, percent, rate, seconds, span, time, word} from './format.js';
import {stateBadge} from './parts.js';

const charts = [
  {title: 'Writes a second', least: 10, value: rate, tick: compact, series: [['offered', s => s.offered], ['accepted', s => s.accepted], ['refused', s => s.refused]]},
  {title: 'Queue wait', least: 0.001, value: latency, tick: latency, series: [['mean', s => seconds(s.queue_wait)]]},
  {title: 'Flush latency', least: 0.001, value: latency, tick: latency, series: [['mean', s => seconds(s.flush_latency)]]},
];
const windows = [30, 60, 120, 180, 240, 300]; // in seconds
// A line is not drawn across a longer silence.
const gapMillis = 5000;
// Plots are drawn in a square of this side, and stretched.
const side = 1000;

let samples = [], end = 0, width = 0; // times are in milliseconds
let chosen = null; // the time of the sample under the crosshair

const across = at => 1 - (end - at) / width;

export function showCharts(overview) {
  $('charts').hidden = !overview.machine;
  const all = overview.samples.map(s => ({...s, at: Date.parse(s.at)}));
  end = all.at(-1)?.at ?? 0;
  width = 1000 * (windows.find(w => end - all[0]?.at <= w * 1000) ?? windows.at(all.length ? -1 : 0));
  samples = all.filter(s => across(s.at) >= 0);
  draw();
}

function draw() {
  const picked = samples.find(s => s.at === chosen);
  show($('charts'), charts.map(chart => figure(chart, picked)));
}

// The least round number that is no less than n, and has a round half.
function ceiling(n) {
  const unit = 10 ** Math.floor(Math.log10(n));
  return unit * ([1, 2, 3, 4, 6, 8].find(step => step * unit >= n) ?? 10);
}

function figure({title, least, value, tick, series}, picked) {
  const values = series.flatMap(([, read]) => samples.map(read)).filter(Number.isFinite);
  const top = ceiling(Math.max(least, ...values)), current = picked ?? samples.at(-1);
  const reading = read => current && Number.isFinite(read(current)) ? value(read(current)) : 'none';
  return h('figure', {},
    h('figcaption', {},
      h('p', {class: 'apart'}, h('b', {}, title), picked && h('span', {class: 'picked'}, stateBadge(picked.state), ` at ${time(picked.at)}`)),
      h('p', {class: 'legend'}, series.map(([label, read]) => h('span', {},
        series.length > 1 && svg('svg', {class: `key ${label}`, viewBox: '0 0 16 4', 'aria-hidden': true}, svg('path', {class: 'line', d: 'M0 2h16'})),
        h('b', {}, reading(read)), label)))),
    h('div', {class: 'scale', 'aria-hidden': true}, [tick(top), tick(top / 2), '0'].map(label => h('span', {}, label))),
    h('div', {class: 'plot', 'aria-hidden': true},
      svg('svg', {viewBox: `0 0 ${side} ${side}`, preserveAspectRatio: 'none'},
        svg('path', {class: 'grid', d: [0, side / 2, side].map(y => `M0 ${y}H${side}`).join('')}),
        series.map(([label, read]) => curve(label, s => read(s) / top))),
      picked && h('div', {class: 'crosshair', style: {left: percent(across(picked.at))}})),
    h('div', {class: 'states', 'aria-hidden': true}, stretches()),
    h('div', {class: 'times apart', 'aria-hidden': true}, [`${span(width / 1000)} ago`, span(width / 2000), 'now'].map(label => h('span', {}, label))));
}

// Splits the samples wherever two neighbours do not belong together.
function runs(together) {
  const all = [];
  samples.forEach((s, i) => {
    const before = samples[i - 1];
    if (before && s.at - before.at < gapMillis && together(before, s)) all.at(-1).push(s);
    else all.push([s]);
  });
  return all;
}

function curve(label, height) {
  const known = s => Number.isFinite(height(s));
  const x = s => (across(s.at) * side).toFixed(1), y = s => ((1 - height(s)) * side).toFixed(1);
  const parts = runs((a, b) => known(a) && known(b)).filter(run => known(run[0]));
  const line = run => `M${run.map(s => `${x(s)} ${y(s)}`).join('L')}h0`; // The h0 makes a dot of one sample.
  return svg('g', {class: label},
    svg('path', {class: 'area', d: parts.map(run => `${line(run)}V${side}H${x(run[0])}z`).join('')}),
    svg('path', {class: 'line', d: parts.map(line).join('')}));
}

// A sample is of the second before it.
function stretches() {
  return runs((a, b) => a.state === b.state).map(run => {
    const from = Math.max(across(run[0].at - 1000), 0), state = word(run[0].state);
    return h('div', {class: state, title: state, style: {left: percent(from), width: percent(across(run.at(-1).at) - from)}});
  });
}

function choose(sample) {
  if (chosen === (sample?.at ?? null)) return;
  chosen = sample?.at ?? null;
  draw();
}

$('charts').onpointermove = event => {
  const box = event.target.closest('.plot')?.getBoundingClientRect();
  const at = box && end - (box.right - event.clientX) / box.width * width;
  choose(box && samples.find(s => Math.abs(s.at - at) <= 600));
};

$('charts').onpointerleave = $('charts').onblur = () => choose(null);

$('charts').onkeydown = event => {
  const last = samples.length - 1, found = samples.findIndex(s => s.at === chosen), i = found < 0 ? last : found;
  const to = {ArrowLeft: Math.max(i - 1, 0), ArrowRight: i + 1, Home: 0, End: last + 1, Escape: last + 1}[event.key];
  if (to === undefined || event.altKey || event.metaKey) return;
  event.preventDefault();
  choose(samples[to]);
};
