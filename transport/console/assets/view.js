// All that a page shows follows from its address, so any page can be shared or reloaded.

import { Refusal, call } from './api.js';

/** @typedef {Record<string, string | number | undefined>} Params */
/** @typedef {(view: View) => Promise<import('./dom.js').Child[]>} Page */

export const pageSize = 50;

/** @type {Map<string, Promise<unknown>>} */
let kept = new Map();

/** Has the page drawn again, with all that it had kept loaded afresh. */
export function refresh() {
  kept = new Map();
  dispatchEvent(new Event('refresh'));
}
addEventListener('hashchange', refresh);

function address() {
  const [, page, query] = /** @type {string[]} */ (location.hash.match(/^#?\/?([^?]*)\??(.*)$/));
  return { page, params: Object.fromEntries(new URLSearchParams(query)) };
}

/** A link that keeps the chosen virtual host. @param {string} page @param {Params} params */
export function href(page, params = {}) {
  const given = Object.entries({ vhost: address().params.vhost, ...params }).filter(([, value]) => value !== undefined);
  const query = String(new URLSearchParams(given.map(([name, value]) => [name, String(value)])));
  return `#/${page}${query && '?'}${query}`;
}

/** A link to this page, with some parameters changed, and from its first row. @param {Params} changes */
export const here = changes => href(address().page, { ...address().params, from: undefined, ...changes });

/** Follows such a link, without a new entry in the browser's history. @param {Params} changes */
export function change(changes) {
  history.replaceState(null, '', here(changes));
  refresh();
}

/** @param {string} page @param {Params} params */
export function go(page, params = {}) {
  location.hash = href(page, params);
}

async function describeUser() {
  const [{ user }, { vhosts }] = await Promise.all([call('', 'Admin/GetUser', {}), call('', 'Admin/ListVHosts', {})]);
  return { user, names: vhosts.map(vhost => vhost.name) };
}

/** @typedef {Awaited<ReturnType<typeof currentView>>} View */

export async function currentView() {
  const { page, params } = address(), own = kept; // A page that is still loading at a refresh must leave nothing to the next.
  /** Loads what should hold still while it is read, until the next refresh. @template T @param {string} key @param {() => Promise<T>} load */
  function once(key, load) {
    if (!own.has(key)) own.set(key, load().catch(error => { own.delete(key); throw error; }));
    return /** @type {Promise<T>} */ (own.get(key));
  }
  const { user, names } = await once('user', describeUser).catch(error => {
    // A node that is drained or has no majority cannot say, and its overview is needed most then.
    if (error instanceof Refusal && error.status === 503) return { user: undefined, names: [] };
    throw error;
  });
  return {
    page, once, user, vhosts: names,
    params: /** @type {Record<string, string | undefined>} */ (params),
    /** Where the page's object is, or its actions go. */
    vhost: params.in ?? params.vhost ?? names.find(name => name === '/') ?? names[0] ?? '/',
    /** Whether a list needs to say where each row is. */
    mixed: !params.vhost && names.length > 1,
    search: { allVhosts: !params.vhost, text: params.q ?? '', offset: Math.max(parseInt(params.from) || 0, 0), limit: pageSize },
    /** Hides what the node would refuse. @param {'administrator' | 'monitoring' | 'policymaker'} tag */
    is: tag => !user || user.tags.includes(tag) || user.tags.includes('administrator'),
  };
}
