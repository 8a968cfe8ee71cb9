// Calls to the HTTP API.

export class Refusal extends Error {
  constructor(code, message, wait = 0) {
    super(message);
    Object.assign(this, { code, wait });
  }
}

let signInAgain;

/** From now on, a request whose sign-in has ended waits for `handler`, and is then sent again. */
export const whenSignedOut = (handler) => (signInAgain = handler);

export function url(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  return `/api/${path}${given.length ? `?${new URLSearchParams(given)}` : ""}`;
}

/** `body` is a file, or anything for JSON. Every failure is thrown as a `Refusal`. */
export async function send(method, path, body, query, signal) {
  const isJson = body && !(body instanceof Blob);
  let response, answer;
  try {
    response = await fetch(url(path, query), {
      method,
      signal,
      body: isJson ? JSON.stringify(body) : body,
      headers: isJson ? { "content-type": "application/json" } : {},
    });
    answer = response.status === 204 ? null : await response.json();
  } catch {
    throw new Refusal(
      "offline",
      "edgeid does not answer. It may be restarting; try again in a moment.",
    );
  }
  if (response.ok) return answer;
  if (answer.error === "sign_in_needed" && signInAgain) {
    await signInAgain();
    return send(method, path, body, query, signal);
  }
  throw new Refusal(answer.error, answer.message, Number(response.headers.get("retry-after")));
}

export const get = (path, query) => send("GET", path, undefined, query);
export const post = (path, body, query) => send("POST", path, body, query);
