// The freezes and budgets on the first page: what holds across rollouts.

/** @import { Budget, Freeze, Holds } from './types.js' */
import { h } from './dom.js';
import { badge } from './looks.js';
import { card, memberLink } from './parts.js';
import { address } from './route.js';
import { count, number, spaced, withTimes } from './words.js';

/** @param {string} namespace @param {string[]} names @param {string} title */
function rollouts(namespace, names, title) {
  return names.length > 0 && h('div.names', {}, h('span.quiet', {}, title), names.map((rollout) => h('a', { href: address({ namespace, rollout }) }, rollout)));
}

/** @param {Freeze} freeze */
function freezeEntry({ namespace, name, status }) {
  const [ready] = status?.conditions ?? [];
  return h('div.hold', { 'data-key': `${namespace}/${name}` },
    h('div.facts', {}, h('strong', {}, `${namespace} / ${name}`), badge(status?.phase === 'Active' ? 'unwell' : 'notApplied', status?.phase ?? 'Not seen by the operator'),
      Boolean(status?.underWay) && badge('inProgress', `${count(status?.underWay ?? 0, 'turn')} under way`)),
    h('p', {}, withTimes(ready?.message)),
    rollouts(namespace, status?.holding ?? [], 'Holds'));
}

/** @param {Budget} budget */
function budgetEntry({ namespace, name, status }) {
  const [ready] = status?.conditions ?? [];
  const busy = (status?.groups ?? []).filter((group) => group.used > 0);
  const look = ready?.reason === 'FullOfFailures' ? 'failed' : busy.length ? 'inProgress' : 'compliant';
  return h('div.hold', { 'data-key': `${namespace}/${name}` },
    h('div.facts', {}, h('strong', {}, `${namespace} / ${name}`), badge(ready ? look : 'notApplied', ready ? spaced(ready.reason) : 'Not seen by the operator')),
    h('p', {}, ready?.message),
    busy.flatMap(({ value, used, limit, disrupted = [], waiting = [] }) => [
      h('div.names', {}, h('span.quiet', {}, `${value ? `${value}: ` : ''}${number(used)}${limit ? ` of ${number(limit)}` : ''} taken`),
        disrupted.map((it) => h('span', {}, memberLink(namespace, it.cluster), ` ${it.rollout}, ${spaced(it.why).toLowerCase()}`))),
      rollouts(namespace, waiting, 'Waiting'),
    ]));
}

/** @param {Holds | undefined} holds */
export function freezeCard(holds) {
  return holds && holds.freezes.length > 0 && card('freezes', 'Freezes', '', holds.freezes.map(freezeEntry));
}

/** @param {Holds | undefined} holds */
export function budgetCard(holds) {
  return holds && holds.budgets.length > 0 && card('budgets', 'Budgets', '', holds.budgets.map(budgetEntry));
}
