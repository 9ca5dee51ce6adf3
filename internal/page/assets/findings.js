// The headline, and what is wrong. Their sentences are the server's.

import {$, h, show} from './dom.js';
import {age, count, plural, time, word} from './format.js';
import {badge, icon} from './parts.js';

let latest, copied, copiedTimer;

export function showFindings(overview) {
  latest = overview;
  const state = word(overview.state), {tree_count: trees, saturated, throttled} = overview;
  const tally = Object.entries({saturated, throttled, healthy: trees - saturated - throttled}).filter(([, n]) => n > 0);
  show($('verdict'), icon(state), h('h1', {}, overview.headline),
    h('p', {class: 'tally'}, plural(trees, 'tree'), tally.map(([kind, n]) => badge(kind, `${count(n)} ${kind}`))));
  show($('findings'), overview.findings.map(f => finding(f, overview.at)));
  if ($('spoken').dataset.state !== state) {
    $('spoken').dataset.state = state;
    show($('spoken'), overview.headline);
  }
}

function finding(f, now) {
  const state = word(f.state) === 'healthy' ? 'notice' : word(f.state);
  return h('article', {class: `card finding ${state}`, 'data-key': f.kind},
    h('div', {},
      h('p', {class: 'meta'}, badge(state),
        f.since && h('span', {class: 'since'}, 'for ', h('b', {}, age(f.since, now)), `, since ${time(f.since, now)}`),
        h('code', {title: 'Its entry in the runbook'}, f.kind)),
      h('h2', {}, f.what),
      f.who.length > 0 && h('ul', {class: 'who'}, f.who.map(sentence => h('li', {}, sentence)))),
    h('ul', {class: 'steps', 'aria-label': 'What to do'}, f.steps.map(step)));
}

function step({purpose, command, line}) {
  return h('li', {'data-key': command}, h('p', {}, purpose),
    line && h('div', {class: 'command'}, h('code', {}, line.split(' ').map((part, i) => [i > 0 && ' ', h('span', {}, part)])),
      h('button', {type: 'button', 'aria-live': 'polite', onclick: event => copy(line, event.currentTarget)}, line === copied ? 'Copied' : 'Copy')));
}

async function copy(line, button) {
  try {
    await navigator.clipboard.writeText(line);
  } catch {
    // There is no clipboard behind a proxy that has no TLS.
    getSelection().selectAllChildren(button.previousSibling);
    return;
  }
  clearTimeout(copiedTimer);
  markCopied(line);
  copiedTimer = setTimeout(markCopied, 2000, null);
}

function markCopied(line) {
  copied = line;
  if (!$('main').hidden) showFindings(latest);
}
