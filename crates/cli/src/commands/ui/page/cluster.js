// The panel of one cluster: its policies, objects and drift.

/** @import { Child } from './dom.js' */
/** @import { Route } from './route.js' */
/** @import { Cluster, ObjectId, Step, View } from './types.js' */
import { h } from './dom.js';
import { driftList } from './drift.js';
import { badge, lookOf } from './looks.js';
import { command, empty, folded } from './parts.js';
import { address, link } from './route.js';
import { clock, duration, objectName, spaced, withTimes } from './words.js';

/** A cluster can fail its turn and still serve, from its old pods. @type {Record<string, string>} */
const READINESS = {
  Ready: 'Ready: serving at full strength',
  Degraded: 'Degraded: serving, below strength',
  NotReady: 'Not ready: an object is not serving',
  Unknown: 'Unknown: unreachable, or nothing applied yet',
};

const GATE_LOOKS = /** @type {const} */ ({ Pass: 'compliant', Fail: 'failed', Inconclusive: 'unwell', Wait: 'inProgress' });

/** @param {View} view @param {{isLost: boolean, isHeard: boolean}} feed @param {Route} route */
export function clusterPanel(view, { isLost, isHeard }, route) {
  const cluster = view.cluster?.status.name === route.cluster ? view.cluster : undefined;
  const status = cluster?.status ?? view[`row/${route.cluster}`];
  const close = h('a.close', { href: link({ cluster: '' }) }, 'Close ', h('kbd', {}, 'Esc'));
  const head = h('div.head', {}, h('h2', {}, route.cluster), close);
  const known = [
    head,
    h('div.badges', {}, status && [badge(lookOf(status)), status.drifted && badge('drifted')], h('span.lost', {}, badge('failed', 'Not live'))),
    status?.message && h(`div.why.${lookOf(status)}`, {}, status.reason && h('strong', {}, spaced(status.reason)), h('p.message', {}, withTimes(status.message))),
  ];
  if (!cluster) {
    const waiting = isLost ? 'The rest cannot be loaded until tranche ui runs again.' : 'Loading…';
    return [...known, empty(isHeard ? `The rollout ${route.rollout} has no such cluster.` : waiting)];
  }
  const { drift } = cluster;
  return [
    ...known,
    h('p.own', {}, h('a', { href: address({ page: 'cluster', namespace: route.namespace, cluster: route.cluster }) }, 'Everything on this cluster')),
    facts(cluster, route),
    h('h3', {}, 'Policies and objects'),
    policies(cluster),
    h('h3', {}, 'Drift'),
    h('div', {}, drift.total ? driftList('cluster drift', drift.cases, true) : empty('None has been recorded.')),
    h('h3', {}, 'In a terminal'),
    command(`tranche describe cluster/${status.name} -n ${route.namespace}`),
  ];
}

/** @param {Cluster} cluster @param {Route} route */
function facts({ status, labels, connection, kubernetesVersion, otherRollouts }, { namespace, cluster }) {
  const { startedAt, completedAt, upgrade } = status;
  const step = (/** @type {Step | undefined} */ it) => it && [badge(it.state), ' ', it.message];
  const took = startedAt && completedAt && `, and took ${duration(Date.parse(completedAt) - Date.parse(startedAt))}`;
  const chips = (/** @type {Element[]} */ items) => items.length > 0 && h('div.names', {}, items);
  /** @type {[string, Child][]} */
  const all = [
    ['Readiness now', READINESS[status.readiness]],
    ['Has been given', status.revision ? `Revision ${status.revision}` : 'Nothing yet'],
    ['Batch', status.batch && `${status.batch}${status.canary ? ', as a canary' : ''}`],
    ['Started', startedAt && [clock(startedAt), took]],
    ['Pre-cache', step(status.preCache)],
    ['Backup', step(status.backup)],
    ['Gates', status.gates?.map(({ name, result, message }) => {
      return h('div', {}, badge(GATE_LOOKS[result], `${name}: ${result}`), message && h('p.message', {}, message));
    })],
    ['Upgrade', upgrade && [
      `${upgrade.from ? `${upgrade.from} → ` : ''}${upgrade.to}: ${upgrade.percent}% `,
      h('progress', { max: 100, value: upgrade.percent, 'aria-label': 'Upgrade' }),
      h('p.message', {}, upgrade.message),
    ]],
    ['Connection', connection && (connection.status === 'True' ? connection.reason : `${spaced(connection.reason)}: ${connection.message}`)],
    ['Kubernetes', kubernetesVersion],
    ['Labels', chips(Object.entries(labels).map((label) => h('a.name', { href: link({ q: label.join('='), cluster: '' }) }, label.join('='))))],
    ['Also in', chips(otherRollouts.map((rollout) => h('a.name', { href: address({ namespace, rollout, cluster }) }, rollout)))],
  ];
  return h('dl', {}, all.flatMap(([name, value]) => (value ? [h('dt', {}, name), h('dd', {}, value)] : [])));
}

/** @param {Cluster} cluster */
function policies(cluster) {
  const { status, objects, troubled, inventoryError } = cluster;
  // An object's policy may have left the rollout, and an object in trouble may never have been written.
  const all = [...new Map([...troubled, ...objects].map((object) => [objectName(object), object])).values()];
  const names = new Set([...(status.policies ?? []).map(({ name }) => name), ...all.map(({ policy }) => policy)]);
  const sections = Array.from(names, (name) => {
    const policy = status.policies?.find((it) => it.name === name);
    const own = all.filter((object) => object.policy === name);
    return h('section.policy', { 'data-key': name },
      h('div.line', {}, h('strong', {}, name), h('span.quiet', {}, policy?.version), h('span.end', {}, policy && badge(policy.state))),
      policy?.message !== status.message && policy?.message && h('p.message', {}, policy.message),
      folded(`policy ${name}`, 'ul.objects', own, 20, (object) => objectItem(object, cluster)));
  });
  return h('div', {}, inventoryError && empty(`Its objects cannot be listed: ${inventoryError}.`), sections.length ? sections : empty('None yet.'));
}

/** @param {ObjectId} object @param {Cluster} cluster */
function objectItem(object, { troubled, paused, drift }) {
  const isIt = (/** @type {ObjectId} */ other) => objectName(other) === objectName(object);
  const [trouble, pause] = [troubled.find(isIt), paused.find(isIt)];
  const marks = [
    trouble && (trouble.readiness === 'Ready' ? badge('inProgress', 'Not settled') : badge('unwell', spaced(trouble.readiness))),
    drift.cases.some(({ entry }) => !entry.resolvedAt && isIt(entry)) && badge('drifted'),
    pause && badge('skipped', `Repair paused${pause.until ? ` until ${clock(pause.until).textContent}` : ''}`),
  ];
  return h('li', {}, h('div.line', {}, h('span', {}, objectName(object)), h('span.end.badges', {}, marks)), trouble && h('p.message', {}, trouble.message));
}
