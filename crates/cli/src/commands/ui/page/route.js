// What is being looked at. All of it is in the address, so that the address can be shared.

/**
 * @typedef {object} Route Each is empty if not chosen.
 * @property {string} page `versions`, `history` or `cluster`.
 * @property {string} namespace
 * @property {string} rollout
 * @property {string} cluster The one whose panel or page is open.
 * @property {string} q The search.
 * @property {string} show A look, or `drifted`.
 * @property {string} cause A failure's message.
 */

const ADDRESS = /^#\/(?:_(versions|history|cluster)\/?)?(?:([\w-]+)\/(\w[\w.-]*))?\/?(?:\?(.*))?$/;
const OPTIONS = /** @type {const} */ (['cluster', 'q', 'show', 'cause']);

/** @returns {Route} */
export function currentRoute() {
  const [, page = '', namespace = '', name = '', query = ''] = ADDRESS.exec(location.hash) ?? [];
  const options = new URLSearchParams(query);
  const [cluster, q, show, cause] = OPTIONS.map((name) => options.get(name) ?? '');
  if (page === 'cluster') return { page: name && page, namespace, rollout: '', cluster: name, q, show, cause };
  return { page, namespace, rollout: page ? '' : name, cluster, q, show, cause };
}

/** The part of an address that says which page it is. @param {Partial<Route>} route */
export function pathOf({ page, namespace, rollout, cluster }) {
  if (page === 'cluster') return `_cluster/${namespace}/${cluster}`;
  if (page) return `_${page}`;
  return rollout ? `${namespace}/${rollout}` : '';
}

/** @param {Partial<Route>} route */
export function address(route) {
  const given = OPTIONS.filter((name) => route[name] && name !== route.page);
  const query = String(new URLSearchParams(given.map((name) => [name, route[name] ?? ''])));
  return `#/${pathOf(route)}${query && `?${query}`}`;
}

/** The address of the present route with some changes. @param {Partial<Route>} changes */
export function link(changes) {
  return address({ ...currentRoute(), ...changes });
}
