// Asks the agent. docs/page.md describes these routes.

const BUSY = 503;
const BUSY_DELAYS = [200, 600, 2000];

/** @typedef {Record<string, string>} Query Empty values are left out. */

/**
 * Relative, so that a proxy may serve the page under a path.
 * @param {string} route
 * @param {Query} query
 */
export function apiAddress(route, query) {
  // The origin has no password in it, which fetch() would refuse.
  const address = new URL(`api/${route}`, location.origin + location.pathname);
  address.search = new URLSearchParams(
    Object.entries(query).filter(([, value]) => value),
  ).toString();
  return address.href;
}

/**
 * Rejects with the agent's own words.
 * @template Answer
 * @param {string} address
 * @param {AbortSignal} [signal]
 * @returns {Promise<Answer>}
 */
export async function ask(address, signal) {
  const send = () =>
    fetch(address, { signal }).catch(() => {
      throw new Error("The agent does not answer. Is it still running?");
    });
  let response = await send();
  for (const delay of BUSY_DELAYS) {
    if (response.status !== BUSY) break;
    await new Promise((resume) => setTimeout(resume, delay));
    response = await send();
  }
  if (!response.ok) throw new Error((await response.text()).trim() || response.statusText);
  return response.json();
}

/**
 * The answer to the latest question of one kind. An earlier one that is still under way is given up.
 * @template Answer
 */
export class Latest {
  address = "";
  isLoading = false;
  /** @type {Answer | undefined} The last one stays while the next is loading. */
  answer;
  problem = "";
  canceller = new AbortController();

  /** @param {() => void} onSettled */
  constructor(onSettled) {
    this.onSettled = onSettled;
  }

  /** The next request is sent, even if it is the same. */
  expire() {
    this.address = "";
  }

  /** @param {string} address */
  async request(address) {
    if (address === this.address) return;
    this.canceller.abort();
    this.canceller = new AbortController();
    const { signal } = this.canceller;
    this.address = address;
    this.isLoading = true;
    const outcome = await ask(address, signal).then(
      (/** @type {Answer} */ answer) => ({ answer, problem: "" }),
      (/** @type {Error} */ error) => ({ answer: undefined, problem: error.message }),
    );
    if (signal.aborted) return;
    Object.assign(this, outcome, { isLoading: false });
    this.onSettled();
  }
}
