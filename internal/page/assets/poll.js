// Asks for the overview once a second, and keeps the history that each reply adds to.

import {call} from './api.js';

const periodMillis = 1000;
const lateMillis = 3000, timeoutMillis = 15000;
// Some history is asked for twice, in case it was recorded a moment after its time.
const overlapMillis = 2000;
export const maxTransitions = 256;
const maxSamples = 300;

function joined(held, fresh, now, most) {
  const all = new Map([...held.filter(item => Date.parse(item.at) <= now), ...fresh].map(item => [`${item.at} ${item.tree} ${item.new}`, item]));
  return [...all.values()].slice(-most);
}

export class Poller {
  #listener;
  #last = null; // the overview that the next follows on from
  #timer = 0;
  #turn = 0; // A reply counts only while this is what it was.

  // The listener has request(), overview(o), late() and failure(error).
  constructor(listener) {
    this.#listener = listener;
  }

  stop() {
    clearTimeout(this.#timer);
    this.#turn++;
  }

  forget() {
    this.#last = null;
  }

  // Asks at once, and again each second if it is to repeat.
  async ask(repeat) {
    this.stop();
    const turn = this.#turn, began = performance.now(), last = this.#last;
    const after = last ? new Date(Date.parse(last.at) - overlapMillis) : undefined;
    this.#timer = setTimeout(() => this.#listener.late(), lateMillis);
    const [overview, error] = await call('GetOverview', {...this.#listener.request(), after}, timeoutMillis).then(o => [o], e => [null, e]);
    if (turn !== this.#turn) return;
    clearTimeout(this.#timer);
    if (repeat) this.#timer = setTimeout(() => this.ask(true), began + periodMillis - performance.now());

    // After a failure it may be another process that answers.
    this.#last = overview;
    if (error) return this.#listener.failure(error);
    if (last) {
      const now = Date.parse(overview.at) + overlapMillis;
      overview.samples = joined(last.samples, overview.samples, now, maxSamples);
      overview.transitions = joined(last.transitions, overview.transitions, now, maxTransitions);
    }
    this.#listener.overview(overview);
  }
}
