// The trail of drift: who changed which object, and what was done about it.

/** @import { Route } from './route.js' */
/** @import { Drift, DriftCase } from './types.js' */
import { h } from './dom.js';
import { badge } from './looks.js';
import { card, clusterLink, command, empty, folded } from './parts.js';
import { isNarrowed, matcher, searchable } from './search.js';
import { clock, count, number, objectName, spaced, withTimes } from './words.js';

/** @param {Drift} drift @param {(cluster: string) => boolean} isFound Whether the route asks for it. @param {Route} route */
export function driftCard({ total, cases }, isFound, route) {
  const matches = matcher(route.q);
  const shown = cases.filter(({ cluster, entry }) => {
    if (!isNarrowed(route) || isFound(cluster)) return true;
    return route.q && matches(searchable(cluster, objectName(entry), entry.manager, entry.outcome, ...(entry.paths ?? [])));
  });
  const none = total ? `None of the ${count(cases.length, 'case')} listed here matches.` : 'No change by anyone else has been recorded.';
  const note = total > 0 && `${shown.length < total ? `${number(shown.length)} of ` : ''}${count(total, 'case')}`;
  return card('drift', 'Drift', note, shown.length ? driftList('drift', shown) : empty(none));
}

/** @param {string} id @param {DriftCase[]} cases @param {boolean} isOfCluster Whether they are one cluster's, of several rollouts. */
export function driftList(id, cases, isOfCluster = false) {
  return folded(id, 'ul.list', cases, 5, (drift) => item(drift, isOfCluster));
}

/** @param {DriftCase} drift @param {boolean} isOfCluster */
function item({ cluster, rollout, entry, audit }, isOfCluster) {
  const { change, manager, outcome, resolvedAt, paths = [] } = entry;
  const who = manager ? h('strong.manager', {}, manager) : h('em', { title: 'Kubernetes records none for a deletion or a removed field' }, 'an unrecorded manager');
  const result = resolvedAt ? badge('compliant', outcome === 'Repaired' ? outcome : `${spaced(outcome)}, ended`) : badge('drifted', spaced(outcome));
  return h('li.case', { 'data-key': `${cluster} ${objectName(entry)} ${entry.time} ${paths}` },
    h('div.line', {},
      h('span', {}, h('strong', {}, objectName(entry)), isOfCluster ? `, of the rollout ${rollout},` : [' on ', clusterLink(cluster)], ` ${change.toLowerCase()} by `, who),
      h('span.end.badges.quiet', {}, clock(entry.changedAt ?? entry.time), result)),
    paths.length > 0 && h('p.message', {}, paths.join(', ')),
    entry.message && h('p.quiet', {}, withTimes(entry.message)),
    h('details', {}, h('summary', {}, 'Find the person'),
      h('p.quiet', {}, `A manager is a program. The audit log of ${cluster} has the user:`), command(audit)));
}
