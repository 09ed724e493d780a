// What happened to a rollout, the newest first: its Events, and its revisions, which outlast them.

/** @import { Fault, HubEvent, Revision, Rollout } from './types.js' */
import { h } from './dom.js';
import { icon } from './looks.js';
import { card, empty, folded } from './parts.js';
import { clock, spaced, withTimes } from './words.js';

/** @param {Rollout} rollout @param {HubEvent[]} events @param {?Fault} [fault] */
export function timelineCard({ history, stableRevision }, events, fault) {
  const untold = new Set(history);
  const items = events.map((event) => {
    const made = event.reason === 'RevisionCreated' && history.find((it) => event.message.startsWith(`Revision ${it.revision} `));
    return made && untold.delete(made) ? revisionItem(made, stableRevision) : eventItem(event);
  });
  items.push(...Array.from(untold, (revision) => revisionItem(revision, stableRevision)));
  items.sort((a, b) => Date.parse(b.time) - Date.parse(a.time));
  return card('timeline', 'Timeline', 'local time',
    items.length ? folded('timeline', 'ol.timeline', items, 7, ({ element }) => element) : empty('Nothing has happened yet.'),
    fault && empty(`Only revisions are up to date, since Events cannot be read: ${fault.message}`));
}

/** @param {HubEvent} event */
function eventItem({ time, warning, reason, message }) {
  const look = warning ? 'failed' : reason === 'Succeeded' ? 'compliant' : 'notApplied';
  return item(time, icon(look), spaced(reason), h('p.quiet', {}, withTimes(message)));
}

/** @param {Revision} revision @param {?number} stable */
function revisionItem({ revision, phase, cause, source, startedAt }, stable) {
  const title = `Revision ${revision} · ${spaced(phase).toLowerCase()}${revision === stable ? ', stable' : ''}`;
  return item(startedAt, h('span.milestone'), title, h('p.quiet', {}, cause), source && h('p.message', {}, source));
}

/** @param {string} time @param {Element} mark @param {string} title @param {import('./dom.js').Child[]} body */
function item(time, mark, title, ...body) {
  const head = h('div.line', {}, h('strong', {}, title), h('span.end.quiet', {}, clock(time)));
  return { time, element: h('li', {}, mark, h('div', {}, head, ...body)) };
}
