// A call tree that grows only where someone looks, so that its cost follows the pixels shown.
/** @import { Samples } from "./samples.js" */

export const NO_FRAME = -1;

/** What a node or a function adds up to, on each side of a comparison. */
export class Cost {
  /** The share of the flame graph's width. */
  width = 0;
  before = 0;
  after = 0;
  countBefore = 0;
  countAfter = 0;
  /** Of `after`. */
  variance = 0;

  /**
   * @param {Samples} samples
   * @param {number} row
   */
  add(samples, row) {
    this.width += samples.widths[row];
    if (row < samples.profile.rowsBefore) {
      this.before += samples.values[row];
      this.countBefore += samples.counts[row];
    } else {
      this.after += samples.values[row];
      this.countAfter += samples.counts[row];
      this.variance += samples.variances[row];
    }
  }
}

export class TreeNode extends Cost {
  /** Its rows are those of Tree.order from `first` up to `end`. */
  first = 0;
  end = 0;
  /** @type {TreeNode[] | undefined} */
  children;

  /**
   * @param {number} frame
   * @param {TreeNode | undefined} parent
   */
  constructor(frame, parent) {
    super();
    this.frame = frame;
    this.parent = parent;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
  }

  /** @returns {TreeNode[]} From the root down to this node. */
  path() {
    const nodes = [];
    for (let node = /** @type {TreeNode | undefined} */ (this); node; node = node.parent)
      nodes.push(node);
    return nodes.reverse();
  }
}

export class Tree {
  /**
   * @param {Samples} samples
   * @param {Int32Array} rows
   * @param {number} rootFrame
   * @param {(row: number, depth: number) => number} frameAt NO_FRAME past the end of a stack.
   */
  constructor(samples, rows, rootFrame, frameAt) {
    this.samples = samples;
    this.frameAt = frameAt;
    this.order = rows.slice();
    this.spare = new Int32Array(rows.length);
    this.childOfRow = new Int32Array(rows.length);
    /** For each frame, and first for NO_FRAME: its place among the children, plus one. */
    this.places = new Int32Array(samples.frames.length + 1);
    this.root = new TreeNode(rootFrame, undefined);
    this.root.end = rows.length;
    for (const row of rows) this.root.add(samples, row);
  }

  /**
   * The widest first.
   * @param {TreeNode} node
   */
  childrenOf(node) {
    node.children ??= this.split(node)
      .filter((child) => child.frame !== NO_FRAME)
      .sort((a, b) => b.width - a.width || a.frame - b.frame);
    return node.children;
  }

  /**
   * A counting sort of the node's rows by their next frame.
   * @param {TreeNode} node
   */
  split(node) {
    const { order, spare, childOfRow, places } = this;
    /** @type {TreeNode[]} */
    const parts = [];
    for (let i = node.first; i < node.end; i++) {
      const frame = this.frameAt(order[i], node.depth);
      places[frame + 1] ||= parts.push(new TreeNode(frame, node));
      childOfRow[i] = places[frame + 1] - 1;
      spare[i] = order[i];
      parts[childOfRow[i]].add(this.samples, order[i]);
      parts[childOfRow[i]].end++;
    }
    let next = node.first;
    for (const part of parts) {
      places[part.frame + 1] = 0;
      part.first = next;
      next += part.end;
      part.end = part.first;
    }
    for (let i = node.first; i < node.end; i++) order[parts[childOfRow[i]].end++] = spare[i];
    return parts;
  }

  /**
   * The cost of the stacks that end at this node.
   * @param {TreeNode} node
   */
  endingAt(node) {
    const cost = new Cost();
    for (const row of this.order.subarray(node.first, node.end))
      if (this.frameAt(row, node.depth) === NO_FRAME) cost.add(this.samples, row);
    return cost;
  }
}

/**
 * Every stack, from its root or from its leaf, under its group if the samples are split.
 * @param {Samples} samples
 * @param {boolean} inverted
 */
export function wholeTree(samples, inverted) {
  const { stacks, starts, ends } = samples.profile;
  const { groups } = samples;
  return new Tree(samples, samples.rows, NO_FRAME, (row, depth) => {
    if (groups && !depth) return groups[row];
    const step = groups ? depth - 1 : depth;
    if (step >= ends[row] - starts[row]) return NO_FRAME;
    return stacks[inverted ? ends[row] - 1 - step : starts[row] + step];
  });
}

/**
 * What lies above and below a function. Its outermost call stands for a recursion.
 * @param {Samples} samples
 * @param {number} frame
 */
export function treesAround(samples, frame) {
  const { stacks, starts, ends } = samples.profile;
  const calls = new Int32Array(starts.length);
  const rows = samples.rows.filter((row) => {
    let at = starts[row];
    while (at < ends[row] && stacks[at] !== frame) at++;
    calls[row] = at;
    return at < ends[row];
  });
  return {
    callers: new Tree(samples, rows, frame, (row, depth) =>
      calls[row] - 1 - depth >= starts[row] ? stacks[calls[row] - 1 - depth] : NO_FRAME,
    ),
    callees: new Tree(samples, rows, frame, (row, depth) =>
      calls[row] + 1 + depth < ends[row] ? stacks[calls[row] + 1 + depth] : NO_FRAME,
    ),
  };
}
