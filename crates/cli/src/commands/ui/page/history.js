// What has changed across the fleet, the newest first: who approved it, how long it worked and how long it waited.

/** @import { Look } from './looks.js' */
/** @import { Route } from './route.js' */
/** @import { History, Run } from './types.js' */
import { h } from './dom.js';
import { badge } from './looks.js';
import { card, empty } from './parts.js';
import { address } from './route.js';
import { matcher, searchable } from './search.js';
import { clock, count, number, spaced } from './words.js';

/** @type {Record<string, Look>} */
const OUTCOMES = {
  Succeeded: 'compliant', Superseded: 'notApplied', Paused: 'unwell', RolledBack: 'failed', Halted: 'failed', TimedOut: 'timedOut', Incomplete: 'failed',
};

/** @param {History} history @param {Route} route */
export function historyPage({ total, runs, fault }, route) {
  const matches = matcher(route.q);
  const found = runs.filter((run) => matches(searchable(`${run.namespace}/${run.rollout}`, run.action, run.outcome, run.change, run.source, ...run.people)));
  const note = runs.length < total ? `the newest ${number(runs.length)} of ${count(total, 'run')}. tranche history has them all` : count(total, 'run');
  return [
    h('h1', {}, 'History'),
    card('history', 'Runs', note,
      fault && empty(`Only revisions are shown, since RolloutRecords cannot be read: ${fault.message}`),
      found.length ? h('ol.list', {}, found.map(item)) : empty(total ? 'No run matches.' : 'Nothing has been rolled out yet.')),
  ];
}

/** @param {Run} run */
function item({ namespace, rollout, revision, action, startedAt, source, change, people, outcome, times, failures }) {
  const facts = [source && `from ${source}`, ...people, times && `worked ${times[0]}, waited ${times[1]}`];
  return h('li', { 'data-key': `${namespace}/${rollout} ${startedAt}` },
    h('div.line', {},
      h('a', { href: address({ namespace, rollout }), 'data-stop': true }, h('span.quiet', {}, `${namespace} / `), h('strong', {}, rollout)),
      h('span', {}, `${spaced(action)} of revision ${revision}`), badge(OUTCOMES[outcome] ?? 'inProgress', spaced(outcome)),
      h('span.end.quiet', {}, clock(startedAt))),
    h('p', {}, change),
    h('p.quiet', {}, facts.filter(Boolean).join(' · ')),
    failures.slice(0, 3).map((failure) => h('p.message', {}, `${failure.clusters.join(', ')}: ${failure.message}`)));
}
