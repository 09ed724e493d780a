// Whether what is shown is live, and why not.

/** @import { Feed } from './feed.js' */
import { byId, h, show } from './dom.js';
import { badge } from './looks.js';

const FAULTS = {
  lost: ['tranche ui has lost the hub.', 'It keeps trying.'],
  unauthorized: ['The hub does not accept your credentials.', 'Log in again, and restart tranche ui.'],
  forbidden: ['Access is forbidden.', 'The page needs to list and watch ClusterGroupRollouts, FleetClusters and RolloutTargets.'],
  notInstalled: ["The hub does not have tranche's CRDs.", 'Run: tranche crds | kubectl apply -f -'],
};

/** @param {Feed} feed @param {boolean} isElsewhere Whether the page shown is not the one asked for. */
export function showLiveness({ isLost, hub }, isElsewhere) {
  const fault = isLost ? null : hub?.fault;
  const [title, advice] = isLost ? ['This page has lost tranche ui.', 'It reconnects when the command runs again.'] : fault ? FAULTS[fault.kind] : [];
  const stale = isElsewhere ? 'That page cannot be loaded, so this is the last one. ' : hub?.complete && 'What you see may be out of date. ';
  show(byId('banner'), title && h('div', {}, h('strong', {}, title), ' ', stale, advice, fault && h('p.message', {}, fault.message)));
  show(byId('link'), title ? badge('failed', 'Not live') : hub?.complete ? badge('compliant', 'Live') : badge('inProgress', 'Connecting'));
  byId('link').title = hub ? `The hub is ${hub.host}` : '';
  document.body.classList.toggle('stale', Boolean(title));
}
