// Calls to the server. A refusal becomes an error with the server's own sentence.

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export function rememberToken(token) {
  sessionStorage.setItem("token", token);
}

async function call(path, options = {}) {
  const token = sessionStorage.getItem("token");
  const headers = token ? { Authorization: `Bearer ${encodeForHeader(token)}` } : {};
  const response = await fetch(path, { ...options, headers }).catch(() => {
    throw new Refusal(0, "the server does not answer. Check that it is still running.");
  });
  if (response.ok) return response;
  const refusal = await response.json().catch(() => ({ detail: response.statusText }));
  throw new Refusal(response.status, refusal.detail);
}

// No token has such characters, and `fetch` would throw on them.
const encodeForHeader = (token) => token.replace(/[^!-~]/g, "?");

function post(path, file, settings) {
  const query = new URLSearchParams({ ...settings, name: file.name });
  return call(`${path}?${query}`, { method: "POST", body: file });
}

export const modelFacts = async () => (await call("model")).json();
export const detect = async (file, settings) => (await post("detect", file, settings)).json();
export const explain = async (file, settings) => (await post("explain", file, settings)).blob();
