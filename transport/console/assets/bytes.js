// The API gives and takes bytes as base64.

import { h } from './dom.js';

/** @param {string} base64 */
export const decode = base64 => Uint8Array.from(atob(base64), c => c.charCodeAt(0));

/** @param {Uint8Array} data */
export const encode = data => btoa(Array.from(data, byte => String.fromCharCode(byte)).join(''));

/** Saves a file, as a type that the browser will not open. @param {string} name @param {BlobPart[]} parts */
export function download(name, parts) {
  const url = URL.createObjectURL(new Blob(parts, { type: 'application/octet-stream' }));
  h('a', { href: url, download: name }).click();
  URL.revokeObjectURL(url);
}
