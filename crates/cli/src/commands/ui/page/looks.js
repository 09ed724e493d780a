// How each state looks. Each has a shape and a name as well as a colour, which theme.css gives.

/** @import { Rollout, Row, State } from './types.js' */
import { h } from './dom.js';

/** @typedef {State | 'unwell' | 'stable' | 'drifted'} Look */

const DISC = 'M8 1a7 7 0 1 0 0 14A7 7 0 0 0 8 1z';
const RING = 'M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2z';

/**
 * Paths in a square of 16: `solid` is filled, `line` is stroked, and `cut` is stroked in the background's colour.
 * @type {Record<Look, {name: string, solid?: string, line?: string, cut?: string}>}
 */
export const LOOKS = {
  compliant: { name: 'Compliant', solid: DISC, cut: 'M5 8.2l2.1 2.1L11 6' },
  stable: { name: 'On stable', solid: DISC, cut: 'M11 8H5M7.5 5.5L5 8l2.5 2.5' },
  unwell: { name: 'Unhealthy', solid: 'M8 .5l8 14.5H0z', cut: 'M8 6v3.4M8 12.3v.1' },
  failed: { name: 'Failed', solid: 'M2 0h12l2 2v12l-2 2H2l-2-2V2z', cut: 'M5 5l6 6M11 5l-6 6' },
  timedOut: { name: 'Timed out', solid: 'M2 1h12v2L9.5 8l4.5 5v2H2v-2l4.5-5L2 3z' },
  inProgress: { name: 'In progress', solid: 'M8 2a6 6 0 0 1 0 12z', line: RING },
  skipped: { name: 'Skipped', line: 'M3 4l4 4-4 4M9 4l4 4-4 4' },
  notApplied: { name: 'Not applied', line: RING },
  drifted: { name: 'Drifted', solid: 'M8 0l8 8-8 8-8-8z', cut: 'M5.5 6.7h5M5.5 9.6h5' },
};

export const ALL_LOOKS = /** @type {Look[]} */ (Object.keys(LOOKS));

/** A cluster at rest keeps its state when it falls ill, and must not then look well. @param {Row} row @returns {Look} */
export function lookOf({ state, readiness, reason, stable }) {
  const isIll = readiness === 'NotReady' || readiness === 'Degraded';
  if (state === 'compliant') return isIll || reason === 'GateFailed' || reason === 'GateInconclusive' || reason === 'Unreachable' ? 'unwell' : state;
  if (state === 'notApplied' && isIll) return 'unwell';
  return stable ? 'stable' : state;
}

/** A drifted cluster counts under its own look too. @param {Row[]} rows */
export function countLooks(rows) {
  const counts = /** @type {Record<Look, number>} */ (Object.fromEntries(ALL_LOOKS.map((look) => [look, 0])));
  for (const row of rows) {
    counts[lookOf(row)] += 1;
    if (row.drifted) counts.drifted += 1;
  }
  return counts;
}

/** @param {Rollout} rollout @returns {Look} */
export function lookOfRollout({ phase, ready, failing, outdated, deleting, awaitedApproval, rollback }) {
  if (deleting) return failing ? 'unwell' : 'inProgress';
  if (phase === 'RolledBack' && rollback?.status === 'True' && !failing) return 'unwell';
  if (ready?.status !== 'False' && (outdated || awaitedApproval)) return 'unwell';
  if (phase === 'Succeeded') return failing || ready?.status === 'False' ? 'unwell' : 'compliant';
  if (ready?.status === 'False') return 'failed';
  if (phase === 'Paused') return 'skipped';
  return phase ? 'inProgress' : 'notApplied';
}

/** @param {Look} look */
export function icon(look) {
  const paths = /** @type {const} */ (['solid', 'line', 'cut']).map((part) => {
    return LOOKS[look][part] && h(`path.${part}`, { d: LOOKS[look][part] });
  });
  return h(`svg.icon.${look}`, { viewBox: '0 0 16 16', 'aria-hidden': true }, paths);
}

/** @param {Look} look */
export function badge(look, text = LOOKS[look].name) {
  return h(`span.badge.${look}`, {}, icon(look), text);
}
