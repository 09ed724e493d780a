// A view that the server keeps up to date.

/** @import { View } from './types.js' */

/** Three of the server's heartbeats. */
const SILENCE_MS = 15_000;
const RETRY_MS = 1000;
/** How many pages can be looked at again while the server is lost. A large rollout's takes megabytes. */
const KEPT_PAGES = 12;

export class Feed {
  /** What was last heard of the hub, on whichever page. @type {View['hub']} */
  hub;
  isLost = false;
  /** Whether the server has answered since the path last changed. */
  isHeard = false;
  page = '';
  #path = '';
  /** Each page as last heard, even once the server is lost. @type {Map<string, View>} */
  #views = new Map();
  /** @type {EventSource | undefined} */
  #source;
  #timer = 0;
  #changed;

  /** @param {() => void} changed */
  constructor(changed) {
    this.#changed = changed;
    // A browser opens only six connections to a server, so tabs that nobody looks at give theirs up.
    document.addEventListener('visibilitychange', () => this.#connect());
  }

  /** @param {string} page @returns {View | undefined} */
  viewOf(page) {
    return this.#views.get(page);
  }

  /** One connection carries a page and its open cluster. @param {string} page @param {string} cluster Empty for none. */
  follow(page, cluster) {
    const path = ['live', page, encodeURIComponent(cluster)].filter(Boolean).join('/');
    if (path === this.#path) return;
    [this.page, this.#path, this.isHeard] = [page, path, false];
    this.#connect();
  }

  #connect() {
    this.#source?.close();
    clearTimeout(this.#timer);
    if (document.hidden) return;
    /** @type {Record<string, unknown>} */
    const view = {};
    this.#source = new EventSource(this.#path);
    this.#source.onerror = () => this.#lose();
    this.#source.onmessage = ({ data }) => {
      this.#after(SILENCE_MS, () => this.#lose());
      const parts = Object.entries(JSON.parse(data));
      if (!parts.length) return;
      for (const [name, part] of parts) {
        if (part === null) delete view[name];
        else view[name] = part;
      }
      this.#keep(/** @type {View} */ (view));
      this.#changed();
    };
    this.#after(SILENCE_MS, () => this.#lose());
  }

  /** @param {View} view */
  #keep(view) {
    [this.hub, this.isLost, this.isHeard] = [view.hub, false, Boolean(view.hub?.complete)];
    // A server that has just started knows less than the last picture does.
    if (!this.isHeard) return;
    this.#views.delete(this.page);
    this.#views.set(this.page, view);
    for (const page of [...this.#views.keys()].slice(0, -KEPT_PAGES)) this.#views.delete(page);
  }

  #lose() {
    this.#source?.close();
    this.#after(RETRY_MS, () => this.#connect());
    if (this.isLost) return;
    this.isLost = true;
    this.#changed();
  }

  /** @param {number} delay @param {() => void} act */
  #after(delay, act) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(act, delay);
  }
}
