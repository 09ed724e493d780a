// The table of versions: a column for each policy, and a row for each group of clusters that have the same. Stragglers come first.

/** @import { Route } from './route.js' */
/** @import { Named, PolicyVersions } from './types.js' */
import { h } from './dom.js';
import { badge } from './looks.js';
import { card, empty, folded, memberLink } from './parts.js';
import { address } from './route.js';
import { findClusters } from './search.js';
import { count, number, withTimes } from './words.js';

/** A search finds the rest. */
const MOST_ROWS = 100;

/** @typedef {{version: string, state?: string, why?: string}} Cell */
/** @typedef {{cells: (Cell | undefined)[], clusters: string[], rank: number}} Group */

/** @param {PolicyVersions[]} policies @param {Named[]} clusters @param {Route} route */
export function versionsPage(policies, clusters, route) {
  if (!policies.length) return [empty('Nothing has been rolled out yet.')];
  const found = findClusters(clusters, route.q);
  const behind = new Set(policies.flatMap(({ namespace, stragglers }) => stragglers.map(({ cluster }) => `${namespace}/${cluster}`))).size;
  const tables = [...new Set(policies.map(({ namespace }) => namespace))].map((namespace) => {
    const own = policies.filter((policy) => policy.namespace === namespace);
    return table(namespace, own, groups(own, found.filter((cluster) => cluster.namespace === namespace)));
  });
  return [h('h1', {}, behind ? `${count(behind, 'cluster')} ${behind === 1 ? 'is' : 'are'} behind` : 'Every cluster is up to date'), ...tables];
}

/** @param {PolicyVersions[]} policies @param {Named[]} clusters */
function groups(policies, clusters) {
  const columns = policies.map(({ versions, stragglers }) => {
    /** @type {Map<string, Cell>} */
    const cells = new Map();
    for (const { version, clusters: names } of versions) for (const name of names) cells.set(name, { version });
    for (const { cluster, ...cell } of stragglers) cells.set(cluster, cell);
    return cells;
  });
  /** @type {Map<string, Group>} */
  const all = new Map();
  for (const { name } of clusters) {
    const cells = columns.map((column) => column.get(name));
    const key = JSON.stringify(cells);
    const group = all.get(key) ?? { cells, clusters: [], rank: Math.max(...cells.map(rank)) };
    group.clusters.push(name);
    if (cells.some(Boolean)) all.set(key, group);
  }
  return [...all.values()].sort((a, b) => b.rank - a.rank || b.clusters.length - a.clusters.length);
}

/** 2 for a failure, and 1 for any other straggler. @param {Cell | undefined} cell */
function rank(cell) {
  return ['failed', 'timedOut', 'compliant'].includes(cell?.state ?? '') ? 2 : Number(Boolean(cell?.state));
}

/** @param {string} namespace @param {PolicyVersions[]} policies @param {Group[]} rows */
function table(namespace, policies, rows) {
  const titles = policies.map(({ policy, rollout }) => h('th', { scope: 'col' }, h('a', { href: address({ namespace, rollout }) }, policy)));
  const row = (/** @type {Group} */ { cells, clusters }) => h('tr', { 'data-key': clusters[0] },
    h('th', { scope: 'row' }, h('p.quiet', {}, count(clusters.length, 'cluster')),
      folded(`group ${namespace}/${clusters[0]}`, 'div.names', clusters, 6, (name) => memberLink(namespace, name))),
    cells.map((cell) => h('td', {}, cell?.state ? badge(rank(cell) === 2 ? 'failed' : 'unwell', cell.version) : cell?.version ?? '–',
      cell?.why && h('p.quiet', {}, withTimes(cell.why)))));
  const body = h('table', {}, h('thead', {}, h('tr', {}, h('th', { scope: 'col' }, 'Clusters'), titles)), h('tbody', {}, rows.slice(0, MOST_ROWS).map(row)));
  const note = rows.length > MOST_ROWS ? `${MOST_ROWS} of ${number(rows.length)} groups: search for the others` : count(rows.length, 'group');
  return card(`versions-${namespace}`, namespace, note, rows.length ? h('div.scroller', { tabindex: 0 }, body) : empty('No cluster matches.'));
}
