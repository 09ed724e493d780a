// Numbers, times and names as people read them.

/** @import { ObjectId } from './types.js' */
import { h } from './dom.js';

const NUMBERS = new Intl.NumberFormat('en');

/** @param {number} value */
export function number(value) {
  return NUMBERS.format(value);
}

/** @param {number} value @param {string} noun */
export function count(value, noun) {
  return `${number(value)} ${noun}${value === 1 ? '' : 's'}`;
}

/** `WaitingForApproval` as `Waiting for approval`. @param {string} word */
export function spaced(word) {
  return word.replace(/(?<=[a-z])[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);
}

/** @param {number} milliseconds */
export function duration(milliseconds) {
  const seconds = Math.max(0, Math.floor(milliseconds / 1000));
  if (seconds < 60) return `${seconds} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min`;
  if (seconds < 86_400) return `${Math.floor(seconds / 3600)} h ${Math.floor((seconds % 3600) / 60)} min`;
  return count(Math.floor(seconds / 86_400), 'day');
}

/** How long ago, with the exact time on hovering. @param {string} time */
export function ago(time) {
  const since = Date.now() - Date.parse(time);
  return h('time', { datetime: time, title: time }, since < 60_000 ? 'just now' : `${duration(since)} ago`);
}

const TIME_OF_DAY = new Intl.DateTimeFormat(undefined, { timeStyle: 'medium', hourCycle: 'h23' });
const DAY = new Intl.DateTimeFormat(undefined, { month: 'short', day: 'numeric' });

/** The local time, and the day unless it is today. @param {string} time */
export function clock(time) {
  const date = new Date(time);
  const day = date.toDateString() === new Date().toDateString() ? '' : `${DAY.format(date)}, `;
  return h('time', { datetime: time, title: time }, day + TIME_OF_DAY.format(date));
}

/** @param {ObjectId} id */
export function objectName({ kind, namespace, name }) {
  return `${kind} ${namespace ? `${namespace}/` : ''}${name}`;
}

const INSTANT = /(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?Z)/;

/** A message with each of its times in local time, and a deadline with how long is left. @param {?string} [message] */
export function withTimes(message) {
  return (message ?? '').split(INSTANT).map((part, index) => {
    const left = index % 2 ? Date.parse(part) - Date.now() : NaN;
    if (Number.isNaN(left)) return part;
    return left > 0 ? h('time.due', { datetime: part, title: part }, `${clock(part).textContent} (in ${duration(left)})`) : clock(part);
  });
}
