// The main flame graph, whose zoom is in the address.
/** @import { Samples } from "./samples.js" */
/** @import { Tree } from "./tree.js" */
import { element } from "./dom.js";
import { Flame } from "./flame.js";
import { frameOf } from "./flame_drawing.js";
import { frameKey } from "./profile.js";
import { remembered, state, update } from "./state.js";
import { showNode } from "./status.js";
import { openCalls } from "./table_view.js";
import { wholeTree } from "./tree.js";

/**
 * As far along the path as this tree goes.
 * @param {Tree} tree
 * @param {string} path
 */
function nodeAtPath(tree, path) {
  let node = tree.root;
  for (const key of path ? path.split(".") : []) {
    const child = tree.childrenOf(node).find((child) => frameKey(frameOf(tree, child)) === key);
    if (!child) break;
    node = child;
  }
  return node;
}

export class FlameView {
  treeOf = remembered(wholeTree);

  constructor() {
    this.flame = new Flame(element("flame"), {
      title: "Flame graph",
      onZoom: (tree, node) => {
        const keys = node.path().map((step) => frameKey(frameOf(tree, step)));
        update({ zoom: keys.slice(1).join(".") });
      },
      onCursor: showNode,
      onCalls: (frame) => {
        const subject = this.flame.scene?.tree.samples.profile.frames[frame];
        if (subject) openCalls(subject);
      },
    });
    element("reset-zoom").addEventListener("click", () => update({ zoom: "" }));
  }

  /**
   * @param {Samples} samples
   * @param {Uint8Array | undefined} marks
   */
  show(samples, marks) {
    const tree = this.treeOf(samples, Boolean(state.inverted));
    const zoomed = nodeAtPath(tree, state.zoom);
    this.flame.show({ tree, zoomed, marks, endsAreLeaves: !state.inverted });
    showNode(tree, this.flame.cursor ?? zoomed);
    element("reset-zoom").hidden = zoomed === tree.root;
  }
}
