// The keyboard. Elements marked `data-stop` are those that the arrow keys move among.

import { byId } from './dom.js';
import { pressInMosaic } from './mosaic.js';
import { currentRoute, link } from './route.js';
import { isNarrowed } from './search.js';

/** @param {KeyboardEvent} event */
export function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (event.key === 'Tab' && document.body.classList.contains('modal') && wrap(event)) event.preventDefault();
  if (event.target instanceof HTMLElement && press(event.target, event.key)) event.preventDefault();
}

/** @param {HTMLElement} target @param {string} key @returns {boolean} Whether the key did something. */
function press(target, key) {
  const search = byId('search');
  const stops = () => /** @type {HTMLElement[]} */ ([...document.querySelectorAll('[data-stop]')]);
  if (key === 'Escape') return back();
  if (target === search) return (key === 'Enter' || key === 'ArrowDown') && focus(stops()[0]);
  if (key === '/') return focus(search);
  if (target instanceof HTMLCanvasElement && pressInMosaic(target, key)) return true;
  return 'stop' in target.dataset && key.startsWith('Arrow') && focus(neighbour(target, stops(), key));
}

/** Keeps the focus in a panel that covers the page. @param {KeyboardEvent} event */
function wrap({ target, shiftKey }) {
  const panel = byId('cluster');
  const all = /** @type {HTMLElement[]} */ ([...panel.querySelectorAll('a, button, summary')]).filter((it) => it.checkVisibility());
  if (shiftKey) all.reverse();
  const isAtEnd = target === all.at(-1) || !(target instanceof HTMLElement && all.includes(target));
  return isAtEnd && focus(all[0]);
}

/** Closes the cluster's panel, or else shows all clusters again. */
function back() {
  const route = currentRoute();
  const hasPanel = Boolean(route.rollout && route.cluster);
  if (!hasPanel && !isNarrowed(route)) return false;
  location.hash = link(hasPanel ? { cluster: '' } : { q: '', show: '', cause: '' });
  return true;
}

/** @param {HTMLElement | undefined} element */
function focus(element) {
  element?.focus();
  return Boolean(element);
}

/** @param {HTMLElement} from @param {HTMLElement[]} stops @param {string} key */
function neighbour(from, stops, key) {
  const index = stops.indexOf(from);
  const ahead = key === 'ArrowRight' || key === 'ArrowDown' ? stops.slice(index + 1) : stops.slice(0, index).reverse();
  if (key === 'ArrowRight' || key === 'ArrowLeft') return ahead[0];
  const here = from.getBoundingClientRect();
  const offsets = ahead.map((stop) => {
    const { left, top } = stop.getBoundingClientRect();
    return { stop, across: Math.abs(left - here.left), along: Math.round(Math.abs(top - here.top)) };
  });
  return offsets.filter(({ along }) => along > 0).sort((a, b) => a.along - b.along || a.across - b.across)[0]?.stop;
}
