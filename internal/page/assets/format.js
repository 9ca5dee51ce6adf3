// Spells numbers and times. Protobuf's JSON has 64-bit numbers, durations and enums as strings.

const whole = new Intl.NumberFormat('en', {maximumFractionDigits: 0});
const threeDigits = new Intl.NumberFormat('en', {maximumSignificantDigits: 3});
const twoDigits = new Intl.NumberFormat('en', {maximumSignificantDigits: 2});
const short = new Intl.NumberFormat('en', {notation: 'compact', maximumSignificantDigits: 3});
const timeOfDay = new Intl.DateTimeFormat('en-GB', {timeStyle: 'medium'});
const timeWithZone = new Intl.DateTimeFormat('en-GB', {timeStyle: 'long'});
const day = new Intl.DateTimeFormat('en-GB', {day: 'numeric', month: 'short'});

export const count = n => whole.format(n);
export const compact = n => short.format(n);
export const plural = (n, noun) => `${count(n)} ${noun}${Number(n) === 1 ? '' : 's'}`;
export const rate = n => (n < 10 ? twoDigits : whole).format(n);
export const percent = fraction => `${(fraction * 100).toFixed(3)}%`;

export function size(bytes) {
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB', 'EiB'];
  let n = Number(bytes), unit = 0;
  for (; n >= 1024; n /= 1024) unit++;
  return `${(n < 100 ? threeDigits : whole).format(n)} ${units[unit]}`;
}

// It is NaN for a duration that is unset.
export const seconds = duration => parseFloat(duration);

export function latency(s) {
  if (s >= 60) return span(s);
  return s >= 1 ? `${threeDigits.format(s)} s` : `${(s < 0.01 ? twoDigits : threeDigits).format(s * 1000)} ms`;
}

export function span(s) {
  const units = [['d', 86400], ['h', 3600], ['min', 60], ['s', 1]];
  const i = units.findIndex(([, length]) => s >= length);
  if (i < 0) return '0 s';
  const [name, length] = units[i], [lesser, part] = units[i + 1] ?? [];
  const rest = Math.floor(s % length / part);
  return `${count(Math.floor(s / length))} ${name}${rest ? ` ${rest} ${lesser}` : ''}`;
}

export const age = (then, now) => span((new Date(now) - new Date(then)) / 1000);
export const zoned = at => timeWithZone.format(new Date(at));

// A time has its date too, if it is 12 hours or more before now.
export function time(at, now = at) {
  const then = new Date(at);
  return (new Date(now) - then < 12 * 3600e3 ? '' : `${day.format(then)} `) + timeOfDay.format(then);
}

// DIMENSION_OPS_PER_SECOND is ops-per-second.
export const word = constant => String(constant).replace(/^[A-Z]+_/, '').toLowerCase().replaceAll('_', '-');
