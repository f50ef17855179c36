// The line at the foot of the page. It is also how a screen reader follows a flame graph.
/** @import { Tree, TreeNode } from "./tree.js" */
import { element, make } from "./dom.js";
import { costLine } from "./figures.js";
import { frameOf } from "./flame_drawing.js";
import { openCalls } from "./table_view.js";

/** @param {string} text */
export function showHint(text) {
  element("status").replaceChildren(text);
  element("show-calls").hidden = true;
}

/**
 * @param {Tree} tree
 * @param {TreeNode} node
 */
export function showNode(tree, node) {
  const frame = frameOf(tree, node);
  element("status").replaceChildren(
    make("b", { class: "code clipped" }, frame.name),
    make("span", {}, ` · ${costLine(tree.samples, node)}`),
  );
  element("show-calls").hidden = !tree.samples.profile.frames[node.frame];
  element("show-calls").onclick = () => openCalls(frame);
}
