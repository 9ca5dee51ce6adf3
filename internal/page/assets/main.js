// Decides when to ask, and what the page shows: figures, stale figures, or the form for a token.

import {Refusal, hasToken, setToken} from './api.js';
import {showCharts} from './charts.js';
import {showCursors} from './cursors.js';
import {$, h, show} from './dom.js';
import {showFindings} from './findings.js';
import {word, zoned} from './format.js';
import {closeKeys} from './keys.js';
import {showLimits} from './limits.js';
import {showMachine} from './machine.js';
import {icon, name} from './parts.js';
import {Poller} from './poll.js';
import {showTimeline} from './timeline.js';
import {onTreeRequest, resetTrees, showTrees, treeRequest} from './trees.js';

let shown = null; // the overview on the screen
let paused = false;

const poller = new Poller({request: treeRequest, overview: showOverview, late: () => showStale('The server is not answering.'), failure});

function ask() {
  if (document.hidden || !$('door').hidden) {
    poller.stop();
    setCondition('idle', $('door').hidden ? 'Not watching' : 'Needs a token');
  } else {
    poller.ask(!paused);
  }
}

// The title has the state only while that is being watched.
function setCondition(condition, label, title = label) {
  document.body.dataset.condition = condition;
  document.title = `${title} · Lattice · ${location.host}`;
  show($('clock'), h('b', {}, label), shown && zoned(shown.at));
  show($('place'), location.host, shown?.tenant && [' · tenant ', name(shown.tenant)]);
  $('forget').hidden = !hasToken();
}

function showOverview(overview) {
  shown = overview;
  $('main').hidden = false;
  show($('banner'));
  if (paused) setCondition('paused', 'Paused');
  else setCondition('live', 'Live', word(overview.state).replace(/^./, first => first.toUpperCase()));
  for (const section of [showFindings, showCharts, showTrees, showTimeline, showLimits, showCursors, showMachine]) section(overview);
}

function showStale(why) {
  setCondition('stale', shown ? 'Stale' : 'No answer');
  show($('banner'), icon('saturated'), h('p', {}, h('b', {}, why), shown && ` The figures below are stale: they are from ${zoned(shown.at)}.`,
    !paused && ' Trying again each second.'));
}

function failure(error) {
  if (!(error instanceof Refusal)) showStale('The server cannot be reached.');
  else if (error.status !== 401) showStale(`The server gave no status: ${error.message}.`);
  else askForToken(hasToken() ? 'The server does not accept that token.' : '');
}

// Nothing that one token read is left for the next.
function askForToken(why) {
  setToken(null);
  shown = null;
  poller.forget();
  closeKeys();
  resetTrees();
  for (const part of document.querySelectorAll('#banner, #verdict, #findings, #charts, .body')) show(part);
  $('main').hidden = true;
  $('door').hidden = false;
  show($('rejected'), why);
  $('token').focus();
  ask();
}

$('door').onsubmit = event => {
  event.preventDefault();
  setToken($('token').value.trim());
  $('door').reset();
  $('door').hidden = true;
  setCondition('idle', 'Connecting');
  ask();
};

$('forget').onclick = () => askForToken('');

$('pause').onclick = () => {
  paused = !paused;
  show($('pause'), paused ? 'Resume' : 'Pause');
  if (paused && document.body.dataset.condition === 'live') {
    poller.stop();
    setCondition('paused', 'Paused');
  } else {
    ask();
  }
};

document.addEventListener('visibilitychange', () => paused || ask());
onTreeRequest(ask);
ask();
