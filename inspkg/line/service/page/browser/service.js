// Calls the station service.

const USUAL_SECONDS = 30;

/** The service has answered, and has refused. Any other error means that it has not answered. */
export class Refusal extends Error {
  constructor({ type, error }) {
    super(error);
    this.type = type;
  }
}

export function get(path, query = {}) {
  return call(`${path}?${new URLSearchParams(query)}`, {}, USUAL_SECONDS);
}

export function post(path, body, seconds = USUAL_SECONDS) {
  return call(path, { method: "POST", body: JSON.stringify(body) }, seconds);
}

async function call(path, options, seconds) {
  // The origin has no password in it, which `fetch` would refuse.
  const url = `${location.origin}/page/${path}`;
  const response = await fetch(url, { ...options, signal: AbortSignal.timeout(1000 * seconds) });
  const answer = await response.json();
  if (!response.ok) throw new Refusal(answer);
  return answer;
}
