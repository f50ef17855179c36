// All that the page shows follows from this state, which is kept after the # of the address.

/** Every key, with the value that the address leaves out. */
const BLANK_STATE = {
  type: "",
  value: "", // The sample type.
  match: "",
  last: "", // The timeline ends now, unless start and end are set.
  start: "",
  end: "",
  from: "", // The range that is chosen on it.
  to: "",
  compare: "",
  beforeFrom: "",
  beforeTo: "",
  beforeMatch: "",
  afterMatch: "",
  rest: "",
  basis: "",
  view: "",
  by: "",
  inverted: "",
  search: "",
  zoom: "",
  subject: "", // Of callers and callees.
  sort: "",
};

/** @typedef {typeof BLANK_STATE} State */

const STATE_KEYS = /** @type {(keyof State)[]} */ (Object.keys(BLANK_STATE));

export const state = { ...BLANK_STATE };

/** @type {(() => void)[]} */
const stateWatchers = [];

/** @param {() => void} watcher */
export function watchState(watcher) {
  stateWatchers.push(watcher);
}

export function announceState() {
  for (const watcher of stateWatchers) watcher();
}

/**
 * @param {Partial<State>} changes
 * @param {"push" | "replace"} step Whether the browser's Back undoes it.
 */
export function update(changes, step = "push") {
  Object.assign(state, changes);
  const pairs = STATE_KEYS.filter((key) => state[key]).map((key) => [key, state[key]]);
  const hash = `#${new URLSearchParams(pairs).toString().replaceAll("%3A", ":")}`;
  try {
    if (hash !== (location.hash || "#")) history[`${step}State`](null, "", hash);
  } catch {
    // Safari refuses changes that come too fast. The next one makes up for it.
  }
  announceState();
}

/** Starts from the address, and follows it. */
export function followAddress() {
  const read = () => {
    const given = new URLSearchParams(location.hash.slice(1));
    for (const key of STATE_KEYS) state[key] = given.get(key) ?? "";
    announceState();
  };
  addEventListener("popstate", read);
  read();
}

/**
 * Remembers the last result of `compute`, for as long as its arguments stay the same.
 * @template {unknown[]} Inputs
 * @template Result
 * @param {(...inputs: Inputs) => Result} compute
 * @returns {(...inputs: Inputs) => Result}
 */
export function remembered(compute) {
  /** @type {{inputs: Inputs, result: Result} | undefined} */
  let last;
  return (...inputs) => {
    if (!last?.inputs.every((input, i) => input === inputs[i]))
      last = { inputs, result: compute(...inputs) };
    return last.result;
  };
}
