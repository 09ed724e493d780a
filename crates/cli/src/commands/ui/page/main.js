// Joins the address, the feed and the views: whenever one changes, the page is drawn again at the next frame.

/** @import { Route } from './route.js' */
/** @import { View } from './types.js' */
import { showLiveness } from './banner.js';
import { clusterPanel } from './cluster.js';
import { byId, h, show } from './dom.js';
import { Feed } from './feed.js';
import { fleetPage } from './fleet.js';
import { historyPage } from './history.js';
import { onKey } from './keys.js';
import { memberPage } from './member.js';
import { listenToMosaics, paintMosaics } from './mosaic.js';
import { empty } from './parts.js';
import { rolloutPage } from './rollout.js';
import { address, currentRoute, link, pathOf } from './route.js';
import { followTheme } from './theme.js';
import { versionsPage } from './versions.js';

/** Often enough for "3 min ago". A deadline is counted down each second. */
const CLOCK_MS = 20_000;
const COPIED_MS = 1500;
/** Below this width the panel covers the page. It is the same in page.css. */
const PHONE = matchMedia('(max-width: 700px)');
const TABS = [['', 'Rollouts'], ['versions', 'Versions'], ['history', 'History']];
/** @type {Record<string, string>} */
const SEARCHES = { '': 'Search rollouts, clusters, labels', versions: 'Search clusters, labels', history: 'Search the history', cluster: 'Search rollouts, drift' };

const search = /** @type {HTMLInputElement} */ (byId('search'));
const panel = byId('cluster');
const feed = new Feed(redraw);
let frame = 0;
let clock = 0;
/** The last route that there was a view for. @type {Route | undefined} */
let shown;
/** Where the focus goes back to when the panel closes. @type {Element | null} */
let opener = null;

function redraw() {
  frame ||= requestAnimationFrame(draw);
}

function draw() {
  cancelAnimationFrame(frame);
  frame = 0;
  const asked = currentRoute();
  const route = !feed.viewOf(pathOf(asked)) && (feed.isLost || feed.hub?.fault) && shown ? shown : asked;
  const view = feed.viewOf(pathOf(route));
  if (view) shown = route;
  const name = route.rollout || (route.page === 'cluster' && route.cluster);
  document.title = [name || route.page, view?.rollout?.phase, 'tranche'].filter(Boolean).join(' · ');
  search.placeholder = route.rollout ? 'Search clusters, labels, messages' : SEARCHES[route.page];
  showLiveness(feed, route !== asked);
  show(byId('tabs'), TABS.map(([page, title]) => h('a', { href: address({ page }), 'aria-current': !name && page === route.page && 'page' }, title)));
  show(byId('crumbs'), name && [h('span.quiet', {}, route.namespace), h('strong', {}, name)]);
  drawPanel(view, route);
  show(byId('main'), view ? page(view, route) : !feed.hub?.fault && !feed.isLost && empty('Reading the hub…'));
  paintMosaics();
  clearTimeout(clock);
  clock = setTimeout(redraw, document.querySelector('time.due') ? 1000 : CLOCK_MS);
}

/** @param {View} view @param {Route} route */
function page(view, route) {
  const { hub, rollout, rollouts, clusters = [], holds, policies, history, member } = view;
  if (rollouts) return fleetPage(rollouts, clusters, holds, hub, route);
  if (rollout) return rolloutPage(rollout, view, route);
  if (policies) return versionsPage(policies.map((name) => view[`policy/${name}`]), clusters, route);
  if (history) return historyPage(history, route);
  if (member) return memberPage(member, route);
  const isWatched = !hub?.namespace || hub.namespace === route.namespace;
  return empty(isWatched
    ? `There is no ${route.rollout ? `rollout ${route.rollout}` : `cluster ${route.cluster}`} in the namespace ${route.namespace}.`
    : `This link is to the namespace ${route.namespace}, and tranche ui is showing ${hub.namespace}. Start it with -A.`);
}

/** @param {View | undefined} view @param {Route} route */
function drawPanel(view, route) {
  const isOpen = Boolean(route.rollout && route.cluster);
  show(panel, isOpen && clusterPanel(view ?? {}, feed, route));
  const isModal = isOpen && PHONE.matches;
  for (const behind of document.querySelectorAll('header, main')) behind.toggleAttribute('inert', isModal);
  document.body.classList.toggle('modal', isModal);
  if (isOpen !== panel.hidden) return;
  panel.hidden = !isOpen;
  const next = isOpen ? panel : opener;
  if (next instanceof HTMLElement) next.focus({ preventScroll: true });
}

function navigate() {
  const route = currentRoute();
  if (pathOf(route) !== feed.page) scrollTo(0, 0);
  if (panel.hidden) opener = document.activeElement;
  feed.follow(pathOf(route), route.rollout && route.cluster);
  search.value = route.q;
  redraw();
}

/** @param {MouseEvent} event */
async function copy({ target }) {
  if (!(target instanceof HTMLElement && target.dataset.copy)) return;
  target.textContent = await navigator.clipboard.writeText(target.dataset.copy).then(() => 'Copied', () => 'Not allowed');
  setTimeout(redraw, COPIED_MS);
}

search.addEventListener('input', () => {
  history.replaceState(null, '', link({ q: search.value }));
  redraw();
});
addEventListener('hashchange', navigate);
addEventListener('resize', redraw);
addEventListener('toggle', redraw, { capture: true });
addEventListener('click', copy);
addEventListener('keydown', (event) => {
  // Enter, straight after typing, must find the page as the search leaves it.
  if (frame && event.key === 'Enter') draw();
  onKey(event);
});
listenToMosaics(byId('main'));
followTheme(redraw);
navigate();
