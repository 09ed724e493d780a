// The list of rollouts, with those that need someone first.

/** @import { Look } from './looks.js' */
/** @import { Route } from './route.js' */
/** @import { Holds, Hub, Named, Rollout } from './types.js' */
import { h } from './dom.js';
import { budgetCard, freezeCard } from './holds.js';
import { badge, lookOfRollout } from './looks.js';
import { bar, card, empty, folded, memberLink, phase, shares, unseen, verdict } from './parts.js';
import { address } from './route.js';
import { findClusters, matcher, searchable } from './search.js';
import { ago, count, number, withTimes } from './words.js';

/** A search that finds more needs another word. */
const MOST_CLUSTERS = 1000;

/** @type {Look[]} */
const URGENCY = ['failed', 'unwell', 'skipped', 'inProgress', 'notApplied', 'compliant'];

/** @param {Rollout} rollout */
const urgency = (rollout) => URGENCY.indexOf(lookOfRollout(rollout));

/** @param {Rollout[]} rollouts @param {Named[]} clusters @param {Holds | undefined} holds @param {Hub | undefined} hub @param {Route} route */
export function fleetPage(rollouts, clusters, holds, hub, route) {
  const matches = matcher(route.q);
  const found = rollouts.filter((it) => {
    return matches(searchable(`${it.namespace}/${it.name}`, it.phase, it.ready?.message, ...it.policies.map(({ name }) => name)));
  });
  const members = route.q.trim() ? findClusters(clusters, route.q) : [];
  const listed = members.length > 0 && card('members', 'Clusters', `${number(members.length)} of ${number(clusters.length)}`,
    folded('members', 'div.names', members.slice(0, MOST_CLUSTERS), 60, ({ namespace, name }) => memberLink(namespace, name)));
  if (!rollouts.length) {
    const where = hub?.namespace ? `in the namespace ${hub.namespace}. tranche ui -A shows every namespace` : 'on this hub';
    return [listed, empty(`There is no rollout ${where}.`)];
  }
  const needy = rollouts.filter((it) => urgency(it) <= URGENCY.indexOf('unwell')).length;
  const all = count(rollouts.length, 'rollout');
  found.sort((a, b) => urgency(a) - urgency(b));
  return [
    h('h1', {}, needy ? `${number(needy)} of ${all} ${needy === 1 ? 'needs' : 'need'} someone` : all),
    freezeCard(holds),
    found.length ? h('div.rollouts', {}, found.map(entry)) : !listed && empty('No rollout or cluster matches.'),
    listed,
    budgetCard(holds),
  ];
}

/** @param {Rollout} rollout */
function entry(rollout) {
  const { namespace, name, summary, batch, ready } = rollout;
  const href = address({ namespace, rollout: name });
  const look = lookOfRollout(rollout);
  return h(`a.card.rollout.${look}`, { href, 'data-key': href, 'data-stop': true },
    h('div', {}, h('h2', {}, h('span.quiet', {}, `${namespace} / `), name),
      h('div.badges', {}, phase(rollout), summary.drifted > 0 && badge('drifted', `${number(summary.drifted)} drifted`))),
    h('div', {}, h('strong', {}, verdict(rollout)), look !== 'compliant' && h('p.quiet.clipped', {}, withTimes(ready?.message)), unseen(rollout)),
    h('div', {}, bar(shares(rollout)),
      h('p.quiet', {}, batch && `Batch ${number(batch.current)} of ${number(batch.total)} · `, rollout.startedAt && ['started ', ago(rollout.startedAt)])));
}
