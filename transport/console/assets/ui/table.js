// Tables, and the ways through their pages.

import { h } from '../dom.js';
import { count } from '../format.js';
import { here, pageSize } from '../view.js';
import { empty, link } from './parts.js';

/** @import { Child } from '../dom.js' */
/** @import { View } from '../view.js' */

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => Child} cell
 * @property {string} [style] Classes: number, actions, and minor for what narrow screens leave out.
 * @property {string} [sort] The value of the sort parameter that orders by it.
 */

/**
 * @template Row
 * @param {Row[]} rows @param {Child} ifEmpty @param {(Column<Row> | false)[]} someColumns @param {string} [sortedBy]
 */
export function table(rows, ifEmpty, someColumns, sortedBy) {
  if (!rows.length) return ifEmpty;
  const columns = someColumns.filter(column => column !== false);
  return h('div', { class: 'table' }, h('table', {},
    h('thead', {}, h('tr', {}, columns.map(({ title, style, sort }) =>
      h('th', { scope: 'col', class: style, 'aria-label': !title && 'Actions', 'aria-sort': !!sort && sort === sortedBy && 'other' }, sort ? link(here({ sort }), title) : title)))),
    h('tbody', {}, rows.map(row => h('tr', {}, columns.map(({ cell, style }) => h('td', { class: style }, cell(row))))))));
}

/** What an empty list shows: that the search found nothing, if there was one. @param {View} view @param {Child} otherwise */
export const noMatch = (view, otherwise) => view.params.q ? empty(`Nothing matches “${view.params.q}”`, 'Try a shorter part of the name.') : otherwise;

/** @param {string} label @param {string | false} to */
const step = (label, to) => to ? h('a', { class: 'button', href: to }, label) : h('button', { disabled: true }, label);

/** Pages by offset. @param {View} view @param {import('../format.js').Figure} matched */
export function pager({ search: { offset } }, matched) {
  const rows = Number(matched), end = Math.min(offset + pageSize, rows);
  return (rows > pageSize || offset > 0) && h('footer', { class: 'pager' },
    h('span', {}, `${count(Math.min(offset + 1, end))}–${count(end)} of ${count(rows)}`),
    step('Previous', offset > 0 && here({ from: Math.max(offset - pageSize, 0) })),
    step('Next', end < rows && here({ from: end })));
}

/** Pages by a cursor, which is the parameter from. @param {View} view @param {string | false} next */
export const cursorPager = (view, next) => (next || view.params.from) &&
  h('footer', { class: 'pager' }, h('span'), step('First', !!view.params.from && here({})), step('Next', !!next && here({ from: next })));
