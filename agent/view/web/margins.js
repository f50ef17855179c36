// Margins of error. A box's is only needed once it is pointed at, so this repeats share_margin() and
// widest_margin() of profile/noise.c. tests/e2e/page/test_html.py holds them equal.
/** @import { Cost } from "./tree.js" */

const Z_95 = 1.959964;

/**
 * The upper end of Clopper and Pearson's interval.
 * @param {number} hits
 * @param {number} misses
 */
function upperShare(hits, misses) {
  const [a, b] = [1 / (9 * (hits + 1)), 1 / (9 * misses)];
  const divisor = (1 - b) ** 2 - Z_95 ** 2 * b;
  if (misses < 0.5 || divisor <= 0) return 1;
  const root = ((1 - a) * (1 - b) + Z_95 * Math.sqrt(a * divisor + b * (1 - a) ** 2)) / divisor;
  const odds = (root ** 3 * (hits + 1)) / misses;
  return odds / (1 + odds);
}

/**
 * The weight of a typical sample.
 * @param {number} value
 * @param {number} variance
 */
const grainOf = (value, variance) => (value > 0 ? Math.max(variance, 0) / value : 0);

/**
 * Half the width of the 95% interval of a share.
 * @param {Cost} part
 * @param {Cost} total
 */
export function shareMargin(part, total) {
  if (total.after <= 0) return 1;
  const share = Math.min(Math.max(part.after / total.after, 0), 1);
  const rest = grainOf(total.after - part.after, total.variance - part.variance);
  const grain = (1 - share) * grainOf(part.after, part.variance) + share * rest;
  const draws = total.after / (grain || grainOf(total.after, total.variance));
  const [hits, misses] = [share * draws, (1 - share) * draws];
  return (upperShare(hits, misses) + upperShare(misses, hits) - 1) / 2;
}

/**
 * The same where it is widest, for a share of one half.
 * @param {Cost} total
 */
export function widestMargin({ after, variance }) {
  return after > 0 ? Math.min((Z_95 * Math.sqrt(variance)) / after / 2, 1) : 1;
}
