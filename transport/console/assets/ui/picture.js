// Draws exchanges, bindings and queues from left to right.

import { svg, visible } from '../dom.js';

/** @typedef {{ id: string, label: string, kind: string, isExchange: boolean, to: string, lit: boolean }} Box */
/** @typedef {{ from: string, to: string, label: string, lit: boolean, dashed: boolean }} Arrow */
/** @typedef {Box & { column: number, top: number, height: number, arriving: Arrow[], leaving: Arrow[] }} Placed */

const boxWidth = 176, boxHeight = 44, plainHeight = 34, bendWidth = 48, labelWidth = 140, arrowGap = 22, boxGap = 10, margin = 4;
const columnWidth = boxWidth + bendWidth + labelWidth;

/** @param {string} text @param {number} most */
function clipped(text, most) {
  const letters = [...visible(text)];
  return letters.length > most ? `${letters.slice(0, most - 1).join('')}…` : text;
}

/**
 * Gives each box that arrows reach a band of its own, so that no arrow runs through a box or another's label.
 * Exchanges that none reaches stand in the first column, level with their destinations.
 * @param {Box[]} boxes @param {Arrow[]} arrows
 */
function place(boxes, arrows) {
  const placed = new Map(boxes.map(box => {
    const arriving = arrows.filter(a => a.to === box.id), leaving = arrows.filter(a => a.from === box.id);
    return [box.id, { ...box, arriving, leaving, column: -1, top: 0, height: Math.max(box.kind ? boxHeight : plainHeight, arrowGap * (arriving.length + 0.5)) }];
  }));
  const find = (/** @type {string} */ id) => /** @type {Placed} */ (placed.get(id));
  let bottom = margin;
  /** @param {Placed} box @param {number} column */
  function visit(box, column) {
    if (box.column >= 0) return;
    const start = bottom;
    Object.assign(box, { column, top: start });
    if (box.arriving.length) bottom += box.height + boxGap;
    for (const arrow of box.leaving) visit(find(arrow.to), column + 1);
    if (!box.arriving.length) {
      bottom = Math.max(bottom, start + box.height + boxGap);
      box.top = start + Math.min((bottom - boxGap - start - box.height) / 2, 3 * boxHeight);
    }
  }
  const all = [...placed.values()];
  for (const box of [...all.filter(box => !box.arriving.length), ...all]) visit(box, 0);
  const lastColumn = 1 + Math.max(...all.map(box => box.isExchange ? box.column : 0));
  for (const box of all) if (!box.isExchange) box.column = lastColumn;
  return { all, find, width: lastColumn * columnWidth + boxWidth + 2 * margin, height: bottom - boxGap + margin };
}

/** @param {Placed} box */
const leftOf = box => margin + box.column * columnWidth;

/** @param {Arrow} arrow @param {Placed} from @param {Placed} to */
function drawArrow(arrow, from, to) {
  const x1 = leftOf(from) + boxWidth, y1 = from.top + from.height / 2, bend = x1 + bendWidth;
  const y2 = to.top + to.height / 2 + arrowGap * (to.arriving.indexOf(arrow) - (to.arriving.length - 1) / 2);
  const back = to.column <= from.column, x2 = back ? leftOf(to) + boxWidth : leftOf(to), tip = back ? 6 : -6;
  const curve = back ? `${bend} ${y1} ${bend} ${y2} ${x1 + 8} ${y2}` : `${x1 + bendWidth * 0.6} ${y1} ${x1 + bendWidth * 0.4} ${y2} ${bend} ${y2}`;
  return svg('g', { class: `arrow${arrow.lit ? ' lit' : ''}${arrow.dashed ? ' dashed' : ''}` },
    svg('title', {}, `${from.label} to ${to.label}: ${arrow.label}`),
    svg('path', { d: `M${x1} ${y1}C${curve}H${x2}` }), svg('path', { class: 'tip', d: `M${x2 + tip} ${y2 - 3.5}L${x2} ${y2}L${x2 + tip} ${y2 + 3.5}` }),
    svg('text', { x: x2 + 2 * tip, y: y2 - 6, 'text-anchor': back ? 'start' : 'end' }, clipped(arrow.label, 19)));
}

/** @param {Placed} box */
function drawBox(box) {
  const x = leftOf(box), middle = box.top + box.height / 2;
  return svg('a', { href: box.to, class: `box ${box.isExchange ? 'exchange' : 'queue'}${box.lit ? ' lit' : ''}` },
    svg('title', {}, box.label),
    svg('rect', { x, y: box.top, width: boxWidth, height: box.height, rx: box.isExchange ? 22 : 6 }),
    svg('text', { x: x + 16, y: middle + (box.kind ? -2 : 4.5) }, clipped(box.label, 21)),
    box.kind && svg('text', { x: x + 16, y: middle + 13, class: 'kind' }, box.kind));
}

/** @param {Box[]} boxes @param {Arrow[]} arrows @param {boolean} tracing Whether what is not lit recedes. */
export function picture(boxes, arrows, tracing) {
  const { all, find, width, height } = place(boxes, arrows);
  const litLast = [...arrows].sort((a, b) => Number(a.lit) - Number(b.lit));
  return svg('svg', { class: `picture${tracing ? ' tracing' : ''}`, width, height, viewBox: `0 0 ${width} ${height}`, role: 'group', 'aria-label': 'Exchanges, bindings and queues' },
    litLast.map(arrow => drawArrow(arrow, find(arrow.from), find(arrow.to))), all.map(drawBox));
}
