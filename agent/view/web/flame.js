// A flame graph that answers to the pointer and the keyboard. Its canvas is only as high as the
// part in view, so a stack may be of any depth.
/** @import { Box } from "./flame_drawing.js" */
/** @import { Tree, TreeNode } from "./tree.js" */
import { freshCanvas, make, themeValue } from "./dom.js";
import { frameFigures } from "./figures.js";
import { FlamePainter, frameOf, layOut, ROW_HEIGHT } from "./flame_drawing.js";
import { formatCount } from "./format.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

/**
 * @typedef {object} FlameScene
 * @property {Tree} tree
 * @property {TreeNode} zoomed
 * @property {Uint8Array} [marks] What a search found.
 * @property {boolean} endsAreLeaves False where the tree goes towards the callers.
 *
 * @typedef {object} FlameOptions
 * @property {string} title
 * @property {boolean} [growsUp]
 * @property {(tree: Tree, node: TreeNode) => void} onZoom
 * @property {(tree: Tree, node: TreeNode) => void} onCursor
 * @property {(frame: number) => void} onCalls
 */

export class Flame {
  /** @type {FlameScene | undefined} */
  scene;
  /** @type {Box[][]} */
  rows = [];
  /** @type {Box | undefined} */
  hovered;
  /** @type {TreeNode | undefined} Where the keyboard is. */
  cursor;

  /**
   * @param {HTMLElement} scroller
   * @param {FlameOptions} options
   */
  constructor(scroller, options) {
    this.scroller = scroller;
    this.options = options;
    this.canvas = make("canvas", {});
    this.sheet = make("div", {}, this.canvas);
    scroller.append(this.sheet);
    scroller.tabIndex = 0;
    scroller.role = "application";
    scroller.ariaLabel = `${options.title}. Arrows move between frames, enter zooms in, escape out.`;
    scroller.addEventListener("keydown", (event) => this.press(event));
    for (const type of ["scroll", "focus", "blur"])
      scroller.addEventListener(type, () => this.paint());
    this.canvas.addEventListener("mousemove", (event) => this.hover(event, this.boxAt(event)));
    this.canvas.addEventListener("mouseleave", (event) => this.hover(event, undefined));
    this.canvas.addEventListener("click", (event) => this.click(event));
    new ResizeObserver(() => this.arrange()).observe(scroller);
  }

  /** @param {FlameScene} scene */
  show(scene) {
    const hasMoved = scene.zoomed !== this.scene?.zoomed;
    this.scene = scene;
    if (hasMoved) this.cursor = scene.zoomed;
    this.arrange();
    if (!hasMoved) return;
    // What lies beyond the zoomed frame should have half of the room.
    const pastMiddle = this.topOf(scene.zoomed.depth) - this.scroller.clientHeight / 2;
    this.scroller.scrollTop += (this.options.growsUp ? Math.min : Math.max)(pastMiddle, 0);
    this.moveCursor(scene.zoomed);
  }

  arrange() {
    const { clientWidth, clientHeight } = this.scroller;
    if (!this.scene || !clientWidth) return;
    this.rows = layOut(this.scene.tree, this.scene.zoomed, clientWidth);
    this.hovered = undefined;
    hideTooltip();
    this.sheet.style.height = `${Math.max(this.rows.length * ROW_HEIGHT, clientHeight)}px`;
    this.canvas.style.width = `${clientWidth}px`;
    this.canvas.style.height = `${clientHeight}px`;
    this.paint();
  }

  /**
   * Where a row is in the part in view.
   * @param {number} depth
   */
  topOf(depth) {
    const { scrollTop, scrollHeight } = this.scroller;
    return (
      (this.options.growsUp ? scrollHeight - (depth + 1) * ROW_HEIGHT : depth * ROW_HEIGHT) -
      scrollTop
    );
  }

  paint() {
    const { clientWidth, clientHeight } = this.scroller;
    if (!this.scene || !clientWidth) return;
    const { tree, zoomed, marks } = this.scene;
    const painter = new FlamePainter(
      freshCanvas(this.canvas, clientWidth, clientHeight),
      tree,
      marks,
    );
    const cursor = this.scroller.matches(":focus-visible") ? this.cursor : undefined;
    for (const [depth, row] of this.rows.entries()) {
      const y = this.topOf(depth);
      if (y <= -ROW_HEIGHT || y >= clientHeight) continue;
      for (const box of row) {
        painter.pen.globalAlpha = depth < zoomed.depth ? 0.62 : 1;
        painter.paint(box, y);
        painter.pen.globalAlpha = 1;
        if (cursor && box.node === cursor) painter.outline(box, y, themeValue("focus"), 2);
        else if (box.node && box === this.hovered) painter.outline(box, y, painter.text, 1);
      }
    }
  }

  /** @param {MouseEvent} event */
  boxAt({ offsetX, offsetY }) {
    const row = this.rows.find(
      (_, depth) => Math.floor((offsetY - this.topOf(depth)) / ROW_HEIGHT) === 0,
    );
    return row?.find(({ x, width }) => offsetX >= x && offsetX < x + width);
  }

  /**
   * @param {MouseEvent} event
   * @param {Box | undefined} box
   */
  hover(event, box) {
    if (box !== this.hovered) {
      this.hovered = box;
      this.canvas.style.cursor = box ? "pointer" : "";
      this.paint();
    }
    if (!box || !this.scene) {
      hideTooltip();
    } else if (box.node) {
      const { tree, endsAreLeaves } = this.scene;
      const flat = endsAreLeaves ? tree.endingAt(box.node) : undefined;
      showTooltip(event, frameFigures(tree.samples, frameOf(tree, box.node), box.node, flat));
    } else {
      const count = formatCount(box.hidden?.length ?? 0, "frame");
      showTooltip(event, [make("p", {}, `${count} too narrow to draw. Click for the widest.`)]);
    }
  }

  /** @param {MouseEvent} event */
  click(event) {
    const box = this.boxAt(event);
    const node = box?.node ?? box?.hidden?.[0];
    if (node && this.scene) this.options.onZoom(this.scene.tree, node);
  }

  /** @param {TreeNode | undefined} node */
  moveCursor(node) {
    if (!node || !this.scene) return;
    this.cursor = node;
    const top = this.topOf(node.depth);
    const room = this.scroller.clientHeight - ROW_HEIGHT;
    const margin = Math.min(3 * ROW_HEIGHT, room / 2);
    this.scroller.scrollTop += Math.min(top - margin, 0) + Math.max(top + margin - room, 0);
    this.paint();
    this.options.onCursor(this.scene.tree, node);
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const { cursor, scene } = this;
    if (!cursor || !scene || event.altKey || event.ctrlKey || event.metaKey) return;
    /** @param {number} depth */
    const nodesAt = (depth) => (this.rows[depth] ?? []).flatMap(({ node }) => node ?? []);
    const row = nodesAt(cursor.depth);
    const child = nodesAt(cursor.depth + 1).find(({ parent }) => parent === cursor);
    const [above, below] = this.options.growsUp ? [child, cursor.parent] : [cursor.parent, child];
    if (event.key === "ArrowUp") this.moveCursor(above);
    else if (event.key === "ArrowDown") this.moveCursor(below);
    else if (event.key === "ArrowLeft") this.moveCursor(row[row.indexOf(cursor) - 1]);
    else if (event.key === "ArrowRight") this.moveCursor(row[row.indexOf(cursor) + 1]);
    else if (event.key === "Enter" || event.key === " ") this.options.onZoom(scene.tree, cursor);
    else if (event.key === "Escape") this.options.onZoom(scene.tree, scene.tree.root);
    else if (event.key === "c") this.options.onCalls(cursor.frame);
    else return;
    event.preventDefault();
  }
}
