// One function, with all that calls it above and all that it calls below.
/** @import { FunctionCost } from "./functions.js" */
/** @import { Samples } from "./samples.js" */
/** @import { Column } from "./table.js" */
/** @import { Tree, TreeNode } from "./tree.js" */
import { element, make } from "./dom.js";
import { costLine, marginText, measures, measureText, shareOf } from "./figures.js";
import { Flame } from "./flame.js";
import { formatNumber, formatValue } from "./format.js";
import { frameKey } from "./profile.js";
import { remembered, state } from "./state.js";
import { showHint, showNode } from "./status.js";
import { functionCell, gaugeCell, quietCell, showTable } from "./table.js";
import { openCalls } from "./table_view.js";
import { treesAround } from "./tree.js";

/**
 * @param {Tree} tree
 * @returns {Column<TreeNode>[]}
 */
function neighbourColumns({ samples, root }) {
  const { type, profile } = samples;
  if (profile.isComparison) {
    /** @param {number} count */
    const counted = (count) => ` (${formatNumber(Math.round(count))})`;
    return [
      {
        title: "Before (samples)",
        width: 150,
        cell: (node) =>
          measureText(samples, measures(samples, node).before) + counted(node.countBefore),
      },
      {
        title: "After (samples)",
        width: 150,
        cell: (node) =>
          measureText(samples, measures(samples, node).after) + counted(node.countAfter),
      },
    ];
  }
  return [
    {
      title: "Share",
      width: 90,
      cell: (node) => gaugeCell(shareOf(samples, node), shareOf(samples, root)),
    },
    { title: "Margin", width: 60, cell: (node) => quietCell(marginText(samples, node)) },
    { title: type.name, width: 80, cell: (node) => formatValue(node.after, type.unit) },
    {
      title: "Samples",
      width: 72,
      cell: (node) => quietCell(formatNumber(Math.round(node.countAfter))),
    },
  ];
}

/** The list of a function's direct callers or callees, and the flame graph of all beyond them. */
class Neighbours {
  /** @param {"callers" | "callees"} id */
  constructor(id) {
    this.id = id;
    /** @type {Flame} */
    this.flame = new Flame(element(`${id}-flame`), {
      title: `Flame graph of the ${id}`,
      growsUp: id === "callers",
      onZoom: (_, zoomed) => this.flame.scene && this.flame.show({ ...this.flame.scene, zoomed }),
      onCursor: showNode,
      onCalls: (frame) =>
        this.flame.scene && openCalls(this.flame.scene.tree.samples.frames[frame]),
    });
  }

  /** @param {Tree} tree */
  show(tree) {
    const { samples } = tree;
    const nodes = tree.childrenOf(tree.root);
    /** @type {Column<TreeNode>} */
    const names = {
      title: "Function",
      cell: (node) => functionCell(samples.frames[node.frame], openCalls),
    };
    if (nodes.length) showTable(element(this.id), [names, ...neighbourColumns(tree)], nodes);
    else
      element(this.id).replaceChildren(
        make("p", { class: "quiet below" }, "None in these samples."),
      );
    const zoomed = this.flame.scene?.tree === tree ? this.flame.scene.zoomed : tree.root;
    this.flame.show({ tree, zoomed, endsAreLeaves: this.id === "callees" });
  }
}

/**
 * The function that was chosen; else the costliest, of those that a search has found if it has.
 * @param {Samples} samples
 * @param {FunctionCost[]} costs
 * @param {Uint8Array | undefined} marks
 */
function chooseSubject({ frames }, costs, marks) {
  const chosen =
    state.subject && costs.find(({ frame }) => frameKey(frames[frame]) === state.subject);
  /** @param {FunctionCost} cost */
  const rank = ({ frame, flat, cumulative }) =>
    marks?.[frame] ? 1 + cumulative.width : flat.width;
  return chosen || costs.reduce((best, cost) => (rank(cost) > rank(best) ? cost : best));
}

export class CallsView {
  treesOf = remembered(treesAround);
  callers = new Neighbours("callers");
  callees = new Neighbours("callees");

  /**
   * @param {Samples} samples
   * @param {FunctionCost[]} costs Not empty.
   * @param {Uint8Array | undefined} marks
   */
  show(samples, costs, marks) {
    const { frame, flat, cumulative } = chooseSubject(samples, costs, marks);
    const { name } = samples.frames[frame];
    element("subject").replaceChildren(
      make("span", { class: "code clipped", title: name }, name),
      make("span", {}, quietCell("Cumulative "), costLine(samples, cumulative)),
      make("span", {}, quietCell("Flat "), costLine(samples, flat)),
    );
    const trees = this.treesOf(samples, frame);
    const isLeaf = !trees.callees.childrenOf(trees.callees.root).length;
    element("calls-view").classList.toggle("leaf", isLeaf);
    this.callers.show(trees.callers);
    this.callees.show(trees.callees);
    showHint("Choose a function here or in the table, or search for one.");
  }
}
