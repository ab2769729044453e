// Live charts of rates and depth.

import { h, svg } from '../dom.js';
import { count, short, span } from '../format.js';
import { card } from './parts.js';

/** @typedef {Pick<Api.Sample, 'time' | 'rates' | 'ready' | 'unacked'>} Sample */
/** @typedef {[label: string, read: (sample: Sample) => number]} Series */

export const historySeconds = 300;
const width = 600, height = 160;

/** @type {{ subject: string, samples: Sample[] }} */
let watched = { subject: '', samples: [] };

/** Gathers a history while a page is open, of something that the node keeps none of. @param {string} subject @param {Omit<Sample, 'time'>} now */
export function watch(subject, { rates, ready, unacked }) {
  const recent = watched.subject === subject ? watched.samples.filter(s => Date.parse(s.time) > Date.now() - historySeconds * 1000) : [];
  watched = { subject, samples: [...recent, { time: new Date().toISOString(), rates, ready, unacked }] };
  return watched.samples;
}

/** Leaves out the time before anything happened, so that a new cluster's first traffic fills the chart. @param {Sample[]} samples */
export const sinceActive = samples => samples.slice(Math.max(samples.findIndex(s => s.rates.published || s.rates.delivered || Number(s.ready) || Number(s.unacked)) - 1, 0));

/** @param {Sample[]} samples @param {boolean} stream */
export const charts = (samples, stream = false) => h('div', { class: 'pair' },
  chart('Messages a second', samples, [['Published', s => s.rates.published], ['Delivered', s => s.rates.delivered], ['Acked', s => s.rates.acknowledged]]),
  chart('Depth', samples, stream ? [['Kept', s => Number(s.ready)]] : [['Ready', s => Number(s.ready)], ['Unacked', s => Number(s.unacked)]]));

/** The least round number that is no lower, and has a round half. @param {number} value */
function ceiling(value) {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 2)));
  return power * ([2, 3, 4, 6, 8].find(step => step * power >= value) ?? 10);
}

/** @param {string} title @param {Sample[]} samples @param {Series[]} all */
function chart(title, samples, all) {
  const last = samples[samples.length - 1];
  const ago = (/** @type {Sample} */ s) => (Date.parse(last.time) - Date.parse(s.time)) / 1000;
  const seconds = Math.min(Math.max(Math.ceil(ago(samples[0])), 10), historySeconds);
  const top = ceiling(Math.max(...all.flatMap(([, read]) => samples.map(read))));
  const x = (/** @type {Sample} */ s) => (width * (1 - ago(s) / seconds)).toFixed(1);
  const describe = (/** @type {Sample} */ s) => all.map(([label, read]) => `${label} ${count(read(s))}`).join('\n');
  const plots = all.map(([, read], i) => {
    const line = samples.map(s => `${x(s)},${(height * (1 - read(s) / top)).toFixed(1)}`).join(' ');
    return svg('g', { class: `series-${i}` },
      i === 0 && svg('polygon', { points: `${x(samples[0])},${height} ${line} ${width},${height}` }), svg('polyline', { points: line }));
  });
  const readouts = samples.slice(1).map((s, i) => svg('rect', { x: x(samples[i]), width: (Number(x(s)) - Number(x(samples[i]))).toFixed(1), height },
    svg('title', {}, `${new Date(s.time).toLocaleTimeString()}\n${describe(s)}`)));
  return card(title,
    h('ul', { class: 'legend' }, all.map(([label, read], i) => h('li', { class: `series-${i}` }, `${label} `, h('b', {}, count(read(last)))))),
    h('div', { class: 'chart' },
      h('div', { class: 'scale' }, [top, top / 2, 0].map(value => h('span', {}, short(value)))),
      svg('svg', { viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: 'none', role: 'img', 'aria-label': `${title}: ${describe(last)}` },
        svg('path', { class: 'grid', d: [0, height / 2, height].map(y => `M0 ${y}H${width}`).join('') }), plots.reverse(), readouts),
      h('div', { class: 'times' }, h('span', {}, `${span(seconds)} ago`), h('span', {}, 'now'))));
}
