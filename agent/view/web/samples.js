// The part of a profile that is being looked at: one sample type, filtered and split by labels.
/** @import { Frame, Profile } from "./profile.js" */
import { NUMBERS_PER_TYPE } from "./profile.js";
import { Cost } from "./tree.js";

export class Samples {
  /**
   * @param {Profile} profile
   * @param {string} typeName Empty for the default.
   * @param {(labels: Map<string, string>) => boolean} admits
   * @param {string} splitBy A label, or empty.
   */
  constructor(profile, typeName, admits, splitBy) {
    const named = profile.types.findIndex((type) => type.name === typeName);
    const typeIndex = named < 0 ? profile.defaultType : named;
    const stride = NUMBERS_PER_TYPE * profile.types.length;
    const nrRows = profile.starts.length;
    /** @param {number} offset */
    const column = (offset) =>
      new Float64Array(nrRows).map(
        (_, row) => profile.columns[row * stride + NUMBERS_PER_TYPE * typeIndex + offset],
      );
    this.profile = profile;
    this.type = profile.types[typeIndex];
    this.values = column(0);
    this.counts = column(1);
    this.variances = column(2).map(
      (spread, row) => spread && (spread * this.values[row] ** 2) / this.counts[row],
    );
    const admitted = profile.labelSets.map(admits);
    this.rows = new Int32Array(nrRows)
      .map((_, row) => row)
      .filter((row) => this.values[row] && admitted[profile.labelSetOf[row]]);

    /** @type {Frame[]} Those of the profile, then one for each group. */
    this.frames = profile.frames.slice();
    this.groups = splitBy ? this.split(splitBy) : undefined;
    this.widths = this.weigh();
    this.total = new Cost();
    for (const row of this.rows) this.total.add(this, row);
  }

  /** @param {string} label */
  split(label) {
    /** @type {Map<string, number>} */
    const frameOfValue = new Map();
    const frameOfSet = this.profile.labelSets.map((labels) => {
      const name = labels.get(label) || `(no ${label})`;
      const frame =
        frameOfValue.get(name) ??
        this.frames.push({ name, kind: "label", module: label, file: "" }) - 1;
      frameOfValue.set(name, frame);
      return frame;
    });
    return this.profile.labelSetOf.map((set) => frameOfSet[set]);
  }

  /** In a comparison a frame is as wide as on both sides together, so what is gone still shows. */
  weigh() {
    const { sides, rowsBefore } = this.profile;
    const [before, after = before] = sides.map((side) => side.scale);
    const widths = this.values.map((value, row) =>
      Math.abs(value * (row < rowsBefore ? before : after)),
    );
    const sum = this.rows.reduce((sum, row) => sum + widths[row], 0);
    return widths.map((width) => width / sum);
  }

  /**
   * The cost of the stacks that hold any of the marked frames.
   * @param {Uint8Array} marks
   */
  costOfMarked(marks) {
    const { stacks, starts, ends } = this.profile;
    const cost = new Cost();
    for (const row of this.rows) {
      let isMarked = this.groups ? marks[this.groups[row]] : 0;
      for (let at = starts[row]; at < ends[row] && !isMarked; at++) isMarked = marks[stacks[at]];
      if (isMarked) cost.add(this, row);
    }
    return cost;
  }
}
