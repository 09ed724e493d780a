// Small pieces that several views are made of.

/** @import { Child } from './dom.js' */
/** @import { Look } from './looks.js' */
/** @import { Rollout } from './types.js' */
import { h } from './dom.js';
import { ALL_LOOKS, LOOKS, badge, lookOfRollout } from './looks.js';
import { address, link } from './route.js';
import { count, number, spaced } from './words.js';

/** @param {string} id @param {string} title @param {Child} note @param {Child[]} body */
export function card(id, title, note, ...body) {
  const head = h('div.head', {}, h('h2', {}, title), h('span.quiet', {}, note));
  return h('section.card', { id, 'data-key': id, 'aria-label': title }, head, ...body);
}

/** @param {Child[]} text */
export function empty(...text) {
  return h('p.empty', {}, ...text);
}

/**
 * The first few items, and the rest folded away. Those are not drawn until the reader unfolds them.
 * @template T
 * @param {string} id @param {string} list Its tag and classes. @param {T[]} items @param {number} few
 * @param {(item: T) => Element} draw
 */
export function folded(id, list, items, few, draw) {
  const rest = items.slice(few);
  const isOpen = document.querySelector(`details[data-key="${CSS.escape(id)}"][open]`);
  const more = h('details.more', { 'data-key': id }, h('summary', {}, `${number(rest.length)} more`), isOpen && h(list, {}, rest.map(draw)));
  return [h(list, {}, items.slice(0, few).map(draw)), rest.length > 0 && more];
}

/** Each look's share of the clusters. @param {Partial<Record<Look, number>>} counts */
export function bar(counts) {
  const present = ALL_LOOKS.filter((look) => look !== 'drifted' && counts[look]);
  const label = present.map((look) => `${LOOKS[look].name}: ${counts[look]}`).join(', ');
  const shares = present.map((look) => h(`span.${look}`, { style: `flex-grow: ${counts[look]}` }));
  return h('div.bar', { role: 'img', 'aria-label': label, title: label }, shares);
}

/** @param {string} text */
export function command(text) {
  return h('div.command', {}, h('code', {}, text), h('button', { type: 'button', 'data-copy': text }, 'Copy'));
}

/** @param {string} cluster */
export function clusterLink(cluster) {
  return h('a.name', { href: link({ cluster }), 'data-key': cluster }, cluster);
}

/** @param {Rollout} rollout */
export function phase(rollout) {
  const special = rollout.deleting ? 'Being deleted' : rollout.awaitedApproval && 'Needs approval';
  return badge(lookOfRollout(rollout), special || spaced(rollout.phase ?? 'NotSeen'));
}

/** The warning if the operator has not answered a rollout's last edit. @param {Rollout} rollout */
export function unseen({ outdated, phase }) {
  return outdated && phase && badge('unwell', 'The operator has not seen the last edit. Is it running?');
}

/** Its clusters by look, as far as its status counts them. @param {Rollout} rollout */
export function shares({ summary, rollback, revisions, revision }) {
  const earlier = revisions.filter((it) => it.revision !== revision).reduce((sum, it) => sum + it.clusters, 0);
  const stable = rollback ? Math.min(earlier, summary.notApplied) : 0;
  return { ...summary, stable, notApplied: summary.notApplied - stable };
}

/** A link to a cluster's own page. @param {string} namespace @param {string} cluster */
export function memberLink(namespace, cluster) {
  return h('a.name', { href: address({ page: 'cluster', namespace, cluster }), 'data-key': `${namespace}/${cluster}` }, cluster);
}

/** The answer to "is it out everywhere?". @param {Rollout} rollout */
export function verdict({ phase, revision, summary: { compliant, total }, failing, deleting, revisions, rollback }) {
  if (deleting) return 'It is being deleted';
  if (!phase) return 'The operator has not seen this rollout yet. Is it running?';
  if (!revision) return 'Nothing has been rolled out yet';
  const running = revisions.map((it) => `${count(it.clusters, 'cluster')} on revision ${it.revision}`).join(', ');
  if (phase === 'RolledBack') return `Revision ${revision} was rolled back${rollback?.status === 'False' ? ', but not completely' : running && `: ${running}`}`;
  if (phase === 'RollingBack') return `Revision ${revision} is being rolled back`;
  const where = compliant === total && total > 1 ? 'all' : `${number(compliant)} of`;
  const trouble = failing ? `; ${number(failing)} ${failing === 1 ? 'is' : 'are'} failing` : '';
  return `Revision ${revision} is out on ${where} ${count(total, 'cluster')}${trouble}`;
}
