// One rollout: whether it is out everywhere, which clusters failed and why, and who changed what.

/** @import { Look } from './looks.js' */
/** @import { Route } from './route.js' */
/** @import { Failure, Rollout, Row, View } from './types.js' */
import { h } from './dom.js';
import { driftCard } from './drift.js';
import { MOST_TILES, gridCard } from './grid.js';
import { ALL_LOOKS, LOOKS, countLooks, icon, lookOfRollout } from './looks.js';
import { bar, card, clusterLink, command, folded, phase, unseen, verdict } from './parts.js';
import { link } from './route.js';
import { rowFilter } from './search.js';
import { timelineCard } from './timeline.js';
import { ago, count, number, spaced, withTimes } from './words.js';

/** @param {Rollout} rollout @param {View} view @param {Route} route */
export function rolloutPage(rollout, view, route) {
  const rows = (view.order ?? []).map((name) => view[`row/${name}`]);
  const isFound = rowFilter(route, rollout.failures);
  const drift = view.drift && driftCard(view.drift, (name) => `row/${name}` in view && isFound(view[`row/${name}`]), route);
  // Under a large fleet's grid it would be screens away.
  const isLarge = rows.length > MOST_TILES;
  const main = [failuresCard(rollout, route), gridCard(rollout, rows, isFound, route), !isLarge && drift];
  const side = [policiesCard(rollout), isLarge && drift, timelineCard(rollout, view.events ?? [], view.hub?.eventsFault)];
  return [hero(rollout, rows, route), h('div.columns', {}, h('div.column', {}, main), h('div.column', {}, side))];
}

/** @param {Rollout} rollout @param {Row[]} rows @param {Route} route */
function hero(rollout, rows, route) {
  const { batch, ready, stableRevision, startedAt } = rollout;
  const counts = countLooks(rows);
  const facts = [
    batch && `Batch ${number(batch.current)} of ${number(batch.total)}`,
    batch?.stage && `Stage ${batch.stage}`,
    startedAt && ['Started ', ago(startedAt)],
    stableRevision && `Stable revision ${stableRevision}`,
    rows.length > 0 && `${number(rows.filter((row) => row.readiness === 'Ready').length)} of ${number(rows.length)} ready now`,
  ];
  return h(`section.card.hero.${lookOfRollout(rollout)}`, { id: 'verdict' },
    h('div.facts', {}, phase(rollout), facts.map((fact) => fact && h('span.quiet', {}, fact))),
    h('h1', {}, verdict(rollout)),
    ready && advice(rollout, ready.message),
    rollout.outdated && h('p', {}, unseen(rollout)),
    rollout.rollback?.status === 'False' && h('p.message', {}, rollout.rollback.message),
    bar(counts),
    h('nav.filters', { 'aria-label': 'Show clusters by state' }, ALL_LOOKS.map((look) => filter(look, counts[look], route))));
}

/**
 * The operator's sentence, with the command that it ends in set apart. A member's words are in the sentence too, so only
 * what is exactly such a command is offered for copying. An emergency's is not: it needs a reason, and a moment's thought.
 * @param {Rollout} rollout @param {string} message
 */
function advice({ name, namespace }, message) {
  const [, sentence, words, named] = /^(.*: )(tranche [a-z]+ ([\w.-]+ -n [\w-]+)(?: --?[a-z]+(?: \w[\w.-]*)?)*)$/.exec(message) ?? [];
  const isSafe = named === `${name} -n ${namespace}` && !words.includes('--emergency');
  return h('div.advice', {}, withTimes(isSafe ? sentence : message), isSafe && command(words));
}

/** @param {Look} look @param {number} clusters @param {Route} route */
function filter(look, clusters, route) {
  const isOn = route.show === look;
  const attributes = { href: link({ show: isOn ? '' : look, cause: '' }), 'aria-current': isOn, 'data-key': look };
  return (clusters > 0 || isOn) && h(`a.filter.${look}`, attributes, icon(look), h('strong', {}, number(clusters)), ` ${LOOKS[look].name}`);
}

/** @param {Rollout} rollout @param {Route} route */
function failuresCard({ failures, failing, phase }, route) {
  if (!failures.length) return null;
  const unlisted = failing - failures.reduce((sum, failure) => sum + failure.count, 0);
  const note = phase?.startsWith('Roll') ? 'as they were when the rollback began' : unlisted > 0 && `and ${count(unlisted, 'cluster')} with other causes`;
  return card('failures', 'Failures by cause', note, folded('failures', 'ul.list', failures, 3, (failure) => cause(failure, route)));
}

/** @param {Failure} failure @param {Route} route */
function cause({ reason, message, policy, override, count: clusters, clusters: names }, route) {
  const isOn = route.cause === message;
  const place = [policy && `policy ${policy}`, override && `override ${override}`].filter(Boolean).join(', ');
  return h('li.cause', { 'data-key': `${reason} ${policy} ${message}` },
    h('div.tally', {}, h('strong', {}, number(clusters)), clusters === 1 ? 'cluster' : 'clusters'),
    h('div', {},
      h('div.line', {}, h('strong', {}, spaced(reason)), h('span.quiet', {}, place),
        h('a.end', { href: link({ cause: isOn ? '' : message, show: '', q: '' }) }, isOn ? 'Show all clusters' : 'Show only these')),
      h('p.message', {}, withTimes(message)),
      h('div.names', {}, names.map(clusterLink), clusters > names.length && h('span.quiet', {}, `and ${number(clusters - names.length)} more`))));
}

/** @param {Rollout} rollout */
function policiesCard({ policies, inputs }) {
  const list = folded('policies', 'ul.list.policies', policies, 6, ({ name, summary }) => {
    const share = h('span.quiet.end', {}, `${number(summary.compliant)} of ${number(summary.total)}`);
    const sources = inputs.find((input) => input.kind === 'FleetPolicy' && input.name === name)?.sources ?? [];
    const versions = sources.map((source) => h('span.quiet', {}, `${source.name} ${source.version}${source.verified ? ', signed' : ''}`));
    return h('li', {}, h('div.line', {}, h('strong', {}, name), versions, share), bar(summary));
  });
  return policies.length > 0 && card('policies', 'Policies', 'compliant clusters', list);
}
