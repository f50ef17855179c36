// Each function's own cost, and its cost with all that it calls.
/** @import { Samples } from "./samples.js" */
import { Cost } from "./tree.js";

/** @typedef {{frame: number, flat: Cost, cumulative: Cost}} FunctionCost */

/**
 * Only the functions that were sampled.
 * @param {Samples} samples
 * @returns {FunctionCost[]}
 */
export function functionCosts(samples) {
  const { stacks, starts, ends, frames } = samples.profile;
  const costs = frames.map((_, frame) => ({ frame, flat: new Cost(), cumulative: new Cost() }));
  const countedIn = new Int32Array(frames.length).fill(-1);
  for (const row of samples.rows) {
    for (let at = starts[row]; at < ends[row]; at++) {
      if (countedIn[stacks[at]] !== row) costs[stacks[at]].cumulative.add(samples, row);
      countedIn[stacks[at]] = row;
    }
    if (ends[row] > starts[row]) costs[stacks[ends[row] - 1]].flat.add(samples, row);
  }
  return costs.filter(({ frame }) => countedIn[frame] >= 0);
}
