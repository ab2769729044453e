// Draws the page of the current address, and again every few seconds while the tab is seen.

import { Refusal, forgetLogin, hasLogin, wordsOf } from './api.js';
import { h, patch } from './dom.js';
import { loginPage } from './pages/login.js';
import { pageOf, shell } from './shell.js';
import { banner, empty, link } from './ui/parts.js';
import { currentView, href } from './view.js';

const pollMilliseconds = 2000;
/** However large the cluster, an open page keeps a node busy for at most this share of the time. */
const pollShare = 0.1;

const app = /** @type {HTMLElement} */ (document.getElementById('app'));
const notices = /** @type {HTMLElement} */ (document.getElementById('notices'));
const staleNotice = h('div', { class: 'toast bad' });
let timer = 0, latest = 0, drawnAddress = '';

async function draw() {
  clearTimeout(timer);
  const turn = ++latest, began = performance.now(), address = location.href;
  if (!hasLogin()) return showLogin('');
  /** @type {import('./view.js').View | undefined} */
  let view;
  try {
    view = await currentView();
    const content = await pageOf(view)(view);
    if (turn !== latest) return;
    show(shell(view, content), address);
  } catch (error) {
    if (turn !== latest) return;
    if (error instanceof Refusal && error.status === 401) return showLogin(error.message);
    showFailure(error, view, address);
  }
  if (!document.hidden) timer = setTimeout(draw, Math.max(pollMilliseconds, Math.min((performance.now() - began) / pollShare, 15_000)));
}

/** @param {HTMLElement} page @param {string} address */
function show(page, address) {
  const before = app.querySelector('main');
  patch(app, page);
  app.ariaBusy = 'false';
  staleNotice.remove();
  drawnAddress = address;
  document.title = `${app.querySelector('h1')?.textContent ?? 'Console'} · Ferry`;
  if (app.querySelector('main') !== before) {
    scrollTo(0, 0);
    /** @type {HTMLElement} */ (app.querySelector('[data-focus]') ?? app.querySelector('main')).focus({ preventScroll: true });
  }
  dispatchEvent(new Event('drawn'));
}

/** @param {string} why */
function showLogin(why) {
  forgetLogin();
  document.querySelector('dialog')?.close();
  app.ariaBusy = 'false';
  if (!app.querySelector('.login')) show(loginPage(why), '');
}

/**
 * Leaves the last figures in sight through an outage.
 * @param {unknown} error @param {import('./view.js').View | undefined} view @param {string} address
 */
function showFailure(error, view, address) {
  const status = error instanceof Refusal ? error.status : 0;
  if (address === drawnAddress && (status === 0 || status >= 500)) {
    patch(staleNotice, `Not up to date. ${wordsOf(error)}`);
    notices.append(staleNotice);
    app.ariaBusy = 'false';
    return;
  }
  const title = { 403: 'Not allowed', 404: 'Not found' }[status] ?? 'This cannot be shown';
  const content = [h('h1', {}, title), h('section', { class: 'card' }, empty(wordsOf(error), link(href(''), 'Go to the overview')))];
  show(view ? shell(view, content) : h('main', {}, banner(wordsOf(error))), '');
}

addEventListener('refresh', () => {
  app.ariaBusy = 'true';
  draw();
});
addEventListener('storage', () => location.reload()); // Another tab has logged in or out.
document.addEventListener('visibilitychange', () => document.hidden ? clearTimeout(timer) : draw());
document.addEventListener('keydown', event => {
  if (event.key !== '/' || event.ctrlKey || event.metaKey || document.activeElement?.closest('input, textarea, select, dialog')) return;
  event.preventDefault();
  /** @type {HTMLInputElement | null} */
  const search = app.querySelector('input[type=search]');
  if (search) search.select();
  else location.hash = href('queues', { q: '' });
});
draw();
