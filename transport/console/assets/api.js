// Calls the gRPC API as JSON. The types under Api come from the .proto files; see docs/console.md.

const keyName = 'ferry-console-key';

/** A call that the node refused, with its words and HTTP status. */
export class Refusal extends Error {
  /** @param {string} words @param {number} status */
  constructor(words, status) {
    super(words.trim().replace(/^./, first => first.toUpperCase()));
    this.status = status;
  }
}

/** @param {unknown} error */
export const wordsOf = error => error instanceof Error ? error.message : String(error);

/** @param {string} path @param {BodyInit} body @param {string} vhost */
async function post(path, body, vhost = '') {
  const headers = { 'Ferry-Console-Key': localStorage.getItem(keyName) ?? '', 'Ferry-VHost': encodeURIComponent(vhost) };
  const response = await fetch(`console/${path}`, { method: 'POST', body, headers }).catch(() => {
    throw new Refusal('This node does not answer. Check that it runs, or open another node’s console.', 0);
  });
  if (!response.ok) throw new Refusal(await response.text(), response.status);
  return response;
}

export const hasLogin = () => localStorage.getItem(keyName) !== null;

export const forgetLogin = () => localStorage.removeItem(keyName);

/** @param {string} user @param {string} password */
export async function logIn(user, password) {
  localStorage.setItem(keyName, await (await post('login', new URLSearchParams({ user, password }))).text());
}

export const logOut = () => post('logout', '').finally(forgetLogin);

/**
 * @template {keyof Api.Methods} M
 * @param {string} vhost @param {M} method @param {Api.Given<Api.Methods[M][0]>} request
 * @returns {Promise<Api.Methods[M][1]>}
 */
export async function call(vhost, method, request) {
  return (await post(`call/ferry.v1.${method}`, JSON.stringify(request), vhost)).json();
}

/**
 * Is call for a method with many responses. Leaving the loop ends it.
 * @template {keyof Api.Methods} M
 * @param {string} vhost @param {M} method @param {Api.Given<Api.Methods[M][0]>} request
 * @returns {AsyncGenerator<Api.Methods[M][1]>}
 */
export async function* responses(vhost, method, request) {
  const { body } = await post(`call/ferry.v1.${method}`, JSON.stringify(request), vhost);
  const reader = /** @type {NonNullable<typeof body>} */ (body).pipeThrough(new TextDecoderStream()).getReader();
  try {
    for (let partial = '', chunk; !(chunk = await reader.read()).done;) {
      const lines = chunk.value.split('\n');
      lines[0] = partial + lines[0];
      partial = lines.pop() ?? '';
      for (const response of lines.map(line => JSON.parse(line))) {
        if (response.failure) throw new Refusal(response.failure, 0);
        yield response;
      }
    }
  } finally {
    await reader.cancel();
  }
}

/** Gives nothing in place of what the user may not see. @template T @param {Promise<T>} answer */
export const ifAllowed = answer => answer.catch(error => {
  if (error instanceof Refusal && error.status === 403) return undefined;
  throw error;
});
