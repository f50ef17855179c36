// Where each frame of a flame graph goes, and its paint.
/** @import { Frame } from "./profile.js" */
/** @import { Tree, TreeNode } from "./tree.js" */
import { changeColour, frameColour, INK, mutedColour } from "./colours.js";
import { themeValue } from "./dom.js";
import { changeStrength } from "./figures.js";

export const ROW_HEIGHT = 21;
const NARROWEST_BOX = 2;
const TEXT_PADDING = 5;
const FONT_SIZE = 12;

/** @type {Frame} */
const ALL = { name: "all", kind: "note", module: "", file: "" };

/**
 * A box with no node stands for those that are too narrow to draw.
 * @typedef {{node?: TreeNode, hidden?: TreeNode[], x: number, width: number}} Box
 */

/**
 * @param {Tree} tree
 * @param {TreeNode} node
 */
export function frameOf(tree, node) {
  return tree.samples.frames[node.frame] ?? ALL;
}

/**
 * @param {Tree} tree
 * @param {TreeNode} zoomed
 * @param {number} width
 * @returns {Box[][]} For each depth, from left to right.
 */
export function layOut(tree, zoomed, width) {
  /** @type {Box[][]} */
  const rows = zoomed.path().map((node) => [{ node, x: 0, width }]);
  const scale = width / zoomed.width;
  for (;;) {
    /** @type {Box[]} */
    const row = [];
    for (const parent of rows[rows.length - 1]) {
      const children = parent.node ? tree.childrenOf(parent.node) : [];
      let x = parent.x;
      for (const [i, node] of children.entries()) {
        if (node.width * scale < NARROWEST_BOX) {
          const hidden = children.slice(i);
          row.push({ hidden, x, width: scale * hidden.reduce((sum, { width }) => sum + width, 0) });
          break;
        }
        row.push({ node, x, width: node.width * scale });
        x += node.width * scale;
      }
    }
    if (!row.length) return rows;
    rows.push(row);
  }
}

/**
 * Of a long name the end tells most, unless that is a list of parameters.
 * @param {CanvasRenderingContext2D} pen
 * @param {string} name
 * @param {number} room
 */
function fitName(pen, name, room) {
  const short = name.length > 500 ? `${name.slice(0, 500)}…` : name;
  if (pen.measureText(short).width <= room) return short;
  const last = /^[\w.$/:*()-]*(?:[./]|::)([^./:(]+)(?:\(.*)?$/.exec(short)?.[1];
  const text = last && !/\+0x|^\d+$/.test(last) ? `…${last}` : short;
  const full = pen.measureText(text).width;
  if (full <= room) return text;
  let length = Math.floor((text.length * room) / full);
  while (length > 1 && pen.measureText(`${text.slice(0, length)}…`).width > room) length--;
  return length > 1 ? `${text.slice(0, length)}…` : "";
}

export class FlamePainter {
  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {Tree} tree
   * @param {Uint8Array | undefined} marks What a search found.
   */
  constructor(pen, tree, marks) {
    this.pen = pen;
    this.tree = tree;
    this.marks = marks;
    this.muted = mutedColour();
    this.text = themeValue("text");
    this.quiet = themeValue("quiet");
    /** @type {Map<number, string>} */
    this.colours = new Map();
    pen.font = `${FONT_SIZE}px ${themeValue("sans")}`;
    pen.textBaseline = "middle";
  }

  /** @param {TreeNode} node */
  colourOf(node) {
    const { samples } = this.tree;
    const frame = frameOf(this.tree, node);
    if (this.marks && !this.marks[node.frame]) return this.muted;
    if (samples.profile.isComparison) {
      const strength = changeStrength(samples, frame, node);
      if (strength) return changeColour(strength);
      if (!this.marks) return this.muted;
    }
    const colour = this.colours.get(node.frame) ?? frameColour(frame);
    this.colours.set(node.frame, colour);
    return colour;
  }

  /**
   * @param {Box} box
   * @param {number} y
   */
  paint({ node, hidden, x, width }, y) {
    const { pen, marks } = this;
    const left = Math.round(x);
    const inner = Math.max(Math.round(x + width) - left - 1, 1);
    if (!node) {
      const found = marks && hidden?.find(({ frame }) => marks[frame]);
      pen.fillStyle = found ? this.colourOf(found) : this.muted;
      for (let line = 0; line < inner; line += 2) pen.fillRect(left + line, y, 1, ROW_HEIGHT - 1);
      return;
    }
    const colour = this.colourOf(node);
    pen.fillStyle = colour;
    pen.beginPath();
    pen.roundRect(left, y, inner, ROW_HEIGHT - 1, inner > 6 ? 3 : 0);
    pen.fill();
    if (inner < 2 * FONT_SIZE + TEXT_PADDING) return;
    const mutedInk = marks ? this.quiet : this.text;
    pen.fillStyle = colour === this.muted ? mutedInk : INK;
    const name = fitName(pen, frameOf(this.tree, node).name, inner - TEXT_PADDING - 2);
    pen.fillText(name, left + TEXT_PADDING, y + ROW_HEIGHT / 2);
  }

  /**
   * @param {Box} box
   * @param {number} y
   * @param {string} colour
   * @param {number} thickness
   */
  outline({ x, width }, y, colour, thickness) {
    const { pen } = this;
    const inset = thickness / 2;
    const inner = Math.round(x + width) - Math.round(x) - 1;
    pen.strokeStyle = colour;
    pen.lineWidth = thickness;
    pen.beginPath();
    pen.roundRect(
      Math.round(x) + inset,
      y + inset,
      inner - thickness,
      ROW_HEIGHT - 1 - thickness,
      2,
    );
    pen.stroke();
  }
}
