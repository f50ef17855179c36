// Reads what view/viewer_data.c writes: one profile, or two and the changes between them.

/**
 * @typedef {object} SampleType
 * @property {string} name
 * @property {string} unit
 * @property {boolean} [isEstimated] The number of samples was not recorded, but worked out.
 * @property {boolean} [isLevel] A level, such as memory in use, which has no rate.
 *
 * @typedef {object} Frame
 * @property {string} name
 * @property {string} kind "native", "kernel", "note", "label", or the name of a language.
 * @property {string} module
 * @property {string} file
 * @property {Change} [flat]
 * @property {Change} [cumulative]
 *
 * @typedef {[change: number, low: number, high: number, isSignificant: boolean]} Change
 *
 * @typedef {object} Side
 * @property {string} title
 * @property {number} startMs
 * @property {number} seconds
 * @property {number} scale Turns a value into what is compared.
 * @property {string[]} comments
 * @property {[string, string][][]} labelSets
 * @property {number[]} rows For each: the frames shared with the row before, the number of further
 *   ones, those, the label set, and for each type a value, its samples, and how many times more it
 *   varies than if they all weighed the same.
 *
 * @typedef {object} ProfileData
 * @property {SampleType[]} types
 * @property {number} defaultType
 * @property {"share" | "rate" | "total" | "operation"} basis
 * @property {string[]} notes
 * @property {Side[]} sides The one before comes first, in a comparison.
 * @property {Frame[]} frames
 */

export const NUMBERS_PER_TYPE = 3;

export class Profile {
  /** @param {ProfileData} data */
  constructor(data) {
    this.types = data.types;
    this.defaultType = data.defaultType;
    this.basis = data.basis;
    this.notes = data.notes;
    this.sides = data.sides;
    this.frames = data.frames;
    this.isComparison = data.sides.length > 1;
    /** The labels of each label set, those of the side before first. */
    this.labelSets = data.sides.flatMap((side) => side.labelSets.map((pairs) => new Map(pairs)));

    const size = this.measure();
    /** Frames, from the root. Each row has those from its start up to its end. */
    this.stacks = new Int32Array(size.frames);
    this.starts = new Int32Array(size.rows);
    this.ends = new Int32Array(size.rows);
    this.labelSetOf = new Int32Array(size.rows);
    this.columns = new Float64Array(size.rows * NUMBERS_PER_TYPE * this.types.length);
    /** The rows up to this one are of the side before. */
    this.rowsBefore = 0;
    this.unpack();
  }

  measure() {
    const size = { rows: 0, frames: 0 };
    for (const { rows } of this.sides) {
      for (
        let at = 0;
        at < rows.length;
        at += 3 + rows[at + 1] + NUMBERS_PER_TYPE * this.types.length
      ) {
        size.rows++;
        if (rows[at + 1]) size.frames += rows[at] + rows[at + 1];
      }
    }
    return size;
  }

  unpack() {
    const { stacks, starts, ends, columns } = this;
    let [row, used, column, firstLabelSet] = [0, 0, 0, 0];
    for (const side of this.sides) {
      const { rows } = side;
      this.rowsBefore = row;
      for (let at = 0; at < rows.length; row++) {
        const shared = rows[at++];
        const further = rows[at++];
        const previous = row ? starts[row - 1] : 0;
        starts[row] = further ? used : previous;
        ends[row] = starts[row] + shared + further;
        if (further) {
          stacks.copyWithin(used, previous, previous + shared);
          for (used += shared; used < ends[row]; used++) stacks[used] = rows[at++];
        }
        this.labelSetOf[row] = firstLabelSet + rows[at++];
        for (let i = 0; i < NUMBERS_PER_TYPE * this.types.length; i++)
          columns[column++] = rows[at++];
      }
      firstLabelSet += side.labelSets.length;
      side.rows = [];
    }
  }

  labelNames() {
    return [...new Set(this.labelSets.flatMap((labels) => [...labels.keys()]))].sort();
  }
}

/**
 * A short name for a frame in the address. Unlike its number, it is the same in every profile.
 * @param {Frame} frame
 */
export function frameKey({ kind, name }) {
  const text = `${kind} ${name}`;
  let hash = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  return (hash >>> 0).toString(36);
}
