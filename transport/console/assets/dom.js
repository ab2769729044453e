// Builds and updates elements. Strings only ever become text.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | Leaf[] | Leaf[][]} Child */
/** @typedef {(event: Event) => unknown} Listener */
/** @typedef {Record<string, string | number | boolean | undefined | Listener>} Attributes */

const events = /** @type {const} */ (['onclick', 'oninput', 'onchange', 'onsubmit', 'onclose']);
const unseen = /(?![\t\n]|\r\n)[\p{Cc}\p{Bidi_Control}\u200b\u2028\u2029\u2060\ufeff]/gu;

/** Spells out the characters that would hide, or reorder the text around them. @param {string} text */
export const visible = text => text.replace(unseen, c => `‹U+${c.charCodeAt(0).toString(16).toUpperCase().padStart(4, '0')}›`);

/** @param {Child[]} children */
const toNodes = children => children.flat(2).filter(child => child || child === 0)
  .map(child => child instanceof Node ? child : new Text(visible(String(child))));

/** @template {HTMLElement | SVGElement} E @param {E} element @param {Attributes} attributes @param {Child[]} children */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') Object.assign(element, { [name]: value });
    else if (value === true) element.setAttribute(name, '');
    else if (value !== false && value !== undefined) element.setAttribute(name, name === 'title' ? visible(String(value)) : String(value));
  }
  element.append(...toNodes(children));
  return element;
}

/** @template {keyof HTMLElementTagNameMap} T @param {T} tag @param {Attributes} attributes @param {Child[]} children */
export const h = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

/** @param {keyof SVGElementTagNameMap} tag @param {Attributes} attributes @param {Child[]} children */
export const svg = (tag, attributes = {}, ...children) => fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);

/** The value of the input or select that an event came from. @param {Event} event */
export const valueOf = event => /** @type {HTMLInputElement} */ (event.target).value;

/**
 * Gives an element new children, keeping those that it can, so that focus, selection and scrolling survive a refresh.
 * @param {Element} parent @param {Child[]} children
 */
export function patch(parent, ...children) {
  const wanted = toNodes(children);
  for (const old of [...parent.childNodes].slice(wanted.length)) old.remove();
  const present = [...parent.childNodes];
  wanted.forEach((fresh, i) => {
    const old = present[i];
    if (!old) parent.append(fresh);
    else if (identity(old) !== identity(fresh)) old.replaceWith(fresh);
    else if (old instanceof Element) update(/** @type {HTMLElement} */ (old), /** @type {HTMLElement} */ (fresh));
    else if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
  });
}

/** @param {Node} node */
const identity = node => node.nodeName + (node instanceof Element ? node.getAttribute('data-key') : '');

/** @param {HTMLElement} old @param {HTMLElement} fresh */
function update(old, fresh) {
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && name !== 'open') old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  for (const event of events) Object.assign(old, { [event]: fresh[event] });
  const { value } = /** @type {HTMLInputElement} */ (fresh);
  patch(old, [...fresh.childNodes]);
  if ((old instanceof HTMLInputElement || old instanceof HTMLSelectElement) && old !== document.activeElement) old.value = value;
}
