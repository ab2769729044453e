// The small pieces that pages are made of.

import { h, svg, valueOf } from '../dom.js';
import { count, span } from '../format.js';
import { change, here, href } from '../view.js';

/** @import { Child } from '../dom.js' */
/** @import { Params } from '../view.js' */
/** @typedef {'' | 'good' | 'warn' | 'bad' | 'accent'} Tone */

export const brand = () => h('span', { class: 'brand' }, h('img', { src: 'console/icon.svg', alt: '', width: 26, height: 26 }), 'Ferry');

/** @param {Child} title @param {Child} about @param {Child[]} actions */
export const heading = (title, about, ...actions) =>
  h('header', { class: 'heading' }, h('div', {}, h('h1', {}, title), h('p', {}, about)), h('div', { class: 'actions' }, ...actions));

/** @param {string} title @param {Child} beside @param {Child[]} content */
export const card = (title, beside, ...content) =>
  h('section', { class: 'card' }, h('header', {}, title && h('h2', {}, title), beside), ...content);

/** @param {string} label @param {() => unknown} act @param {'' | 'primary' | 'danger' | 'plain' | 'plain danger'} kind */
export const button = (label, act, kind = '') => h('button', { type: 'button', class: kind, onclick: () => act() }, label);

/** @param {string} to @param {Child[]} label */
export const link = (to, ...label) => h('a', { href: to }, ...label);

/** @param {string} vhost @param {string} name */
export const queueLink = (vhost, name) => link(href('queue', { in: vhost, name }), name);

/** @param {Child} label @param {Tone} tone */
export const badge = (label, tone = '') => h('span', { class: `badge ${tone}` }, label);

/** @param {Child[]} words */
export const aside = (...words) => h('div', { class: 'aside' }, ...words);

/** @param {Child} text */
export const code = text => h('code', {}, text);

/** @param {Child} words @param {Tone} tone */
export const banner = (words, tone = 'bad') => h('div', { class: `banner ${tone}` }, words);

/** Says why there is nothing to show, and what would change that. @param {string} title @param {Child[]} hint */
export const empty = (title, ...hint) => h('div', { class: 'empty' }, h('strong', {}, title), h('p', {}, ...hint));

/** A number, which recedes if it is zero. @param {import('../format.js').Figure} n */
export const figure = n => h('span', { class: Number(n) ? '' : 'zero' }, count(n));

/** @param {string} label @param {Child} value @param {Child} note @param {{ to?: string, tone?: Tone }} more */
export const tile = (label, value, note, { to, tone = '' } = {}) =>
  h(to ? 'a' : 'div', { class: `tile ${tone}`, href: to }, h('span', {}, label), h('strong', {}, value), h('small', {}, note));

/** @param {Child[]} all */
export const tiles = (...all) => h('div', { class: 'tiles' }, ...all);

/** Pairs of a name and a value, less those with none. @param {[string, Child][]} pairs */
export const facts = pairs =>
  h('dl', { class: 'facts' }, pairs.filter(([, value]) => value).map(([name, value]) => [h('dt', {}, name), h('dd', {}, value)]));

/** @param {number} share From 0 to 1. @param {Tone} tone */
export const bar = (share, tone = 'accent') => svg('svg', { class: `bar ${tone}`, 'aria-hidden': 'true' },
  svg('rect', { width: '100%', height: '100%' }), svg('rect', { width: `${100 * (share || 0)}%`, height: '100%' }));

/** How long ago a time was, or how far off it is. @param {string} timestamp */
export function moment(timestamp) {
  const seconds = (Date.parse(timestamp) - Date.now()) / 1000;
  return h('time', { datetime: timestamp, title: new Date(timestamp).toLocaleString() }, seconds > 1 ? `in ${span(seconds)}` : `${span(Math.abs(seconds))} ago`);
}

/** @param {[string, string][]} choices Values and their labels. @param {string | undefined} chosen */
export const options = (choices, chosen) => choices.map(([value, label]) => h('option', { value, selected: value === chosen }, label));

/** Links that set one parameter. The first choice is the default. @param {string} param @param {string | undefined} chosen @param {[string, string][]} choices */
export const switcher = (param, chosen, choices) => h('nav', { class: 'switcher', 'aria-label': param },
  choices.map(([value, label], i) => h('a', { href: here({ [param]: i ? value : undefined }), 'aria-current': value === (chosen ?? choices[0][0]) && 'true' }, label)));

const typingPause = 120;
let typing = 0;

/** A listener that puts what is typed into the address. @param {string} param */
export const typeInto = param => (/** @type {Event} */ event) => {
  clearTimeout(typing);
  typing = setTimeout(() => change({ [param]: valueOf(event) }), typingPause);
};
addEventListener('hashchange', () => clearTimeout(typing));

/** Enter opens the first row of what has been typed. @param {Params} params @param {string} label */
export const searchBox = (params, label) => h('form', {
  class: 'search', role: 'search',
  onsubmit: event => {
    event.preventDefault();
    clearTimeout(typing);
    change({ q: String(new FormData(/** @type {HTMLFormElement} */ (event.target)).get('q')) });
    addEventListener('drawn', () => /** @type {HTMLElement | null} */ (document.querySelector('main tbody a'))?.click(), { once: true });
  },
}, h('input', { type: 'search', name: 'q', value: params.q, placeholder: label, 'aria-label': label, 'data-focus': params.q === '', spellcheck: 'false', oninput: typeInto('q') }), h('kbd', {}, '/'));
