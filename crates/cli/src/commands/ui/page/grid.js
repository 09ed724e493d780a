// The batches: a named tile for each cluster, or a mosaic when there are too many to name.

/** @import { Route } from './route.js' */
/** @import { Rollout, Row } from './types.js' */
import { h } from './dom.js';
import { ALL_LOOKS, LOOKS, countLooks, icon, lookOf } from './looks.js';
import { mosaic } from './mosaic.js';
import { card, empty } from './parts.js';
import { link } from './route.js';
import { isNarrowed } from './search.js';
import { count, number } from './words.js';

/** About two screens of tiles. */
export const MOST_TILES = 120;
/** With more batches than this, neighbours share a band: a fleet may have as many batches as clusters. */
const MOST_BANDS = 20;

/** @typedef {{key: string, first: Row, last: Row, total: number, rows: Row[]}} Band */

/** @param {Rollout} rollout @param {Row[]} rows In batch order. @param {(row: Row) => boolean} isFound @param {Route} route */
export function gridCard(rollout, rows, isFound, route) {
  const matching = bands(rows, isFound).filter((band) => band.rows.length);
  const found = matching.reduce((sum, band) => sum + band.rows.length, 0);
  const isDense = found > MOST_TILES;
  const shown = matching.map((band) => {
    const { first, last, total } = band;
    const current = rollout.phase === 'Succeeded' ? 0 : rollout.batch?.current ?? 0;
    const isCurrent = (first.batch ?? Infinity) <= current && current <= (last.batch ?? 0);
    const size = band.rows.length < total ? `${number(band.rows.length)} of ${number(total)}` : isDense && number(total);
    const note = [first.batch && (first.canary ? 'canary' : first.stage), size].filter(Boolean).join(' · ');
    const clusters = isDense
      ? mosaic(band.key, title(band), band.rows, found)
      : h('div.tiles', {}, band.rows.map((row, index) => tile(row, index === 0, route)));
    return h('div.band', { 'data-key': band.key, 'aria-current': isCurrent && 'step' },
      h('h3', {}, title(band), h('span.quiet', {}, note), isDense && exceptions(band.rows)), clusters);
  });
  const note = isNarrowed(route)
    ? [`${number(found)} of ${count(rows.length, 'cluster')} · `, h('a', { href: link({ q: '', show: '', cause: '' }) }, 'Show all')]
    : `${count(rows.length, 'cluster')}${isDense ? ' · search or pick a state to see names' : ''}`;
  const none = empty(rows.length ? 'No cluster matches.' : 'The rollout selects no cluster.');
  return card('batches', 'Batches', note, shown.length ? h(`div.bands.${isDense ? 'dense' : 'named'}`, {}, shown) : none);
}

/** @param {Row[]} rows @param {(row: Row) => boolean} isFound */
function bands(rows, isFound) {
  const span = Math.ceil(rows.reduce((most, row) => Math.max(most, row.batch ?? 0), 1) / MOST_BANDS);
  /** @type {Map<string, Band>} */
  const all = new Map();
  /** @type {Band | undefined} */
  let band;
  for (const row of rows) {
    if (!band || row.batch !== band.last.batch) {
      const key = row.batch ? `${Math.ceil(row.batch / span)} ${row.canary} ${row.stage}` : 'none';
      band = all.get(key) ?? { key, first: row, last: row, total: 0, rows: [] };
      all.set(key, band);
    }
    band.last = row;
    band.total += 1;
    if (isFound(row)) band.rows.push(row);
  }
  return [...all.values()];
}

/** Counts what is hard to count in a mosaic. @param {Row[]} rows */
function exceptions(rows) {
  const counts = countLooks(rows);
  const looks = ALL_LOOKS.filter((look) => counts[look] && look !== 'compliant' && look !== 'notApplied');
  return h('span.exceptions', {}, looks.map((look) => {
    const label = `${LOOKS[look].name}: ${counts[look]}`;
    return h('span', { role: 'img', 'aria-label': label, title: label }, icon(look), number(counts[look]));
  }));
}

/** @param {Band} band */
function title({ first, last }) {
  if (!first.batch) return 'In no batch';
  return first.batch === last.batch ? `Batch ${first.batch}` : `Batches ${first.batch}–${last.batch}`;
}

/** How far a long step has got. @param {Row} row */
function underWay({ state, preCache, upgrade }) {
  if (state === 'inProgress' && upgrade && upgrade.percent < 100) return `Upgrading · ${upgrade.percent}%`;
  return state === 'notApplied' && preCache?.state === 'inProgress' ? preCache.message : undefined;
}

/** Tab stops at a band's first tile, and the arrow keys reach the rest. @param {Row} row @param {boolean} isFirst @param {Route} route */
function tile(row, isFirst, route) {
  const look = lookOf(row);
  const attributes = {
    href: link({ cluster: row.name }),
    title: [row.name, row.message].filter(Boolean).join(': '),
    tabindex: isFirst ? 0 : -1,
    'aria-current': route.cluster === row.name,
    'data-key': row.name,
    'data-stop': true,
  };
  return h(`a.tile.${look}`, attributes, icon(look), h('strong', {}, row.name),
    h('small', {}, underWay(row) ?? [LOOKS[look].name, row.revision && ` · rev ${row.revision}`]),
    row.drifted && h('span.mark', { role: 'img', 'aria-label': 'Drifted', title: 'Drifted' }, icon('drifted')));
}
