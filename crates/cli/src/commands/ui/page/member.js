// One cluster's own page: every rollout that selects it or has objects on it, and all its drift.

/** @import { Route } from './route.js' */
/** @import { Member, OnMember } from './types.js' */
import { h } from './dom.js';
import { driftList } from './drift.js';
import { badge, lookOf } from './looks.js';
import { card, command, empty, phase } from './parts.js';
import { address } from './route.js';
import { matcher, searchable } from './search.js';
import { count, objectName, spaced, withTimes } from './words.js';

/** @param {Member} member @param {Route} route */
export function memberPage({ labels, suspended, kubernetesVersion, connection, rollouts, drift }, { namespace, cluster, q }) {
  const matches = matcher(q);
  const isUp = connection?.status === 'True';
  const isWell = (/** @type {OnMember} */ { status }) => Number(status?.state === 'compliant' && lookOf(status) === 'compliant');
  const found = rollouts.filter((it) => matches(searchable(it.rollout.name, it.status?.message, ...it.policies.map(({ name }) => name))));
  const cases = drift.cases.filter(({ rollout, entry }) => matches(searchable(rollout, objectName(entry), entry.manager, ...(entry.paths ?? []))));
  found.sort((a, b) => isWell(a) - isWell(b));
  return [
    h(`section.card.hero.${isUp ? 'compliant' : 'failed'}`, { id: 'member' },
      h('div.facts', {}, connection && badge(isUp ? 'compliant' : 'failed', spaced(connection.reason)), suspended && badge('skipped', 'Suspended'),
        kubernetesVersion && h('span.quiet', {}, `Kubernetes ${kubernetesVersion}`)),
      h('h1', {}, cluster),
      !isUp && h('p.message', {}, withTimes(connection?.message)),
      h('div.names', {}, Object.entries(labels).map((label) => h('a.name', { href: address({ q: label.join('=') }) }, label.join('=')))),
      command(`tranche describe cluster/${cluster} -n ${namespace}`)),
    card('rollouts', 'Rollouts', count(rollouts.length, 'rollout'), found.length
      ? h('ul.list', {}, found.map((it) => item(it, cluster)))
      : empty(rollouts.length ? 'None matches.' : 'No rollout selects this cluster, or has objects on it.')),
    card('drift', 'Drift', drift.total > 0 && count(drift.total, 'case'), cases.length
      ? driftList('member drift', cases, true)
      : empty(drift.total ? 'None matches.' : 'No change by anyone else has been recorded.')),
  ];
}

/** @param {OnMember} on @param {string} cluster */
function item({ rollout, selected, status, policies, objects }, cluster) {
  const { namespace, name } = rollout;
  const facts = [
    status?.revision ? `Revision ${status.revision}` : 'Nothing applied yet',
    objects > 0 && count(objects, 'object'),
    !selected && 'no longer selected, but its objects are still here',
    ...policies.map((policy) => [policy.name, policy.version].filter(Boolean).join(' ')),
  ];
  return h('li', { 'data-key': name },
    h('div.line', {},
      h('a', { href: address({ namespace, rollout: name, cluster }), 'data-stop': true }, h('strong', {}, name)),
      status && badge(lookOf(status)), status?.drifted && badge('drifted'),
      h('span.end.badges.quiet', {}, 'The rollout:', phase(rollout))),
    h('p.quiet', {}, facts.filter(Boolean).join(' · ')),
    status?.message && h('p.message', {}, withTimes(status.message)));
}
