// Which clusters, rollouts and cases of drift a route asks for.

/** @import { Route } from './route.js' */
/** @import { Failure, Named, Row } from './types.js' */
import { LOOKS, lookOf } from './looks.js';

/** A term of a label selector, as kubectl takes them: `a=b`, `a==b`, `a!=b`, `a in (b,c)`, `a notin (b,c)` or `!a`. */
const TERM = /(?<=^|[\s,])(?:([\w./-]+) *(==|!=|=) *([\w.-]*)|([\w./-]+) +(in|notin) *\(([^)]*)\)|!([\w./-]+))(?:,|(?=\s|$))/g;

/**
 * A test that labels fit each selector term of a search, and that lower-case text holds each other word. What has no labels is
 * searched for the terms as text.
 * @param {string} query @returns {(text: string, labels?: ?Record<string, string>) => boolean}
 */
export function matcher(query) {
  const wordsOf = (/** @type {string} */ text) => text.toLowerCase().split(/\s+/).filter(Boolean);
  const terms = Array.from(query.matchAll(TERM), ([, key, sign, value, setKey, setSign, values, absent]) => {
    const among = (value ?? values ?? '').split(',').map((it) => it.trim());
    return (/** @type {Record<string, string>} */ labels) => {
      if (absent) return !Object.hasOwn(labels, absent);
      return among.includes(labels[key ?? setKey]) !== (sign === '!=' || setSign === 'notin');
    };
  });
  const [all, others] = [wordsOf(query), wordsOf(query.replace(TERM, ' '))];
  return (text, labels) => (labels ? others : all).every((word) => text.includes(word)) && (!labels || terms.every((fits) => fits(labels)));
}

/** The clusters that a search finds by name or label. @param {Named[]} clusters @param {string} query */
export function findClusters(clusters, query) {
  const matches = matcher(query);
  return clusters.filter(({ namespace, name, labels }) => matches(searchable(`${namespace}/${name}`, ...Object.entries(labels).flat()), labels));
}

/** @param {unknown[]} fields */
export function searchable(...fields) {
  return fields.filter(Boolean).join(' ').toLowerCase();
}

/** A row that changes is replaced, so each one's text is worked out once. @type {WeakMap<Row, string>} */
const texts = new WeakMap();

/** @param {Row} row */
function textOf(row) {
  let text = texts.get(row);
  if (text === undefined) {
    const labels = Object.entries(row.labels ?? {}).map(([key, value]) => `${key}=${value}`);
    const marks = [row.state, LOOKS[lookOf(row)].name, row.canary && 'canary', row.drifted && 'drifted'];
    text = searchable(row.name, row.stage, row.reason, row.message, ...marks, ...labels);
    texts.set(row, text);
  }
  return text;
}

/** @param {Route} route */
export function isNarrowed({ q, show, cause }) {
  return Boolean(q || show || cause);
}

/** @param {Route} route @param {Failure[]} failures @returns {(row: Row) => boolean} */
export function rowFilter({ q, show, cause }, failures) {
  const matches = matcher(q);
  // After a rollback the clusters no longer have the message, and only the failure names them.
  const named = failures.filter((failure) => failure.message === cause).flatMap((failure) => failure.clusters);
  return (row) =>
    (!show || (show === 'drifted' ? row.drifted : lookOf(row) === show)) &&
    (!cause || row.message === cause || named.includes(row.name)) &&
    (!q || matches(textOf(row), row.labels ?? {}));
}
