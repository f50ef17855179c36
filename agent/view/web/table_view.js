// The table of flat and cumulative costs, or of their changes.
/** @import { FunctionCost } from "./functions.js" */
/** @import { Change, Frame } from "./profile.js" */
/** @import { Samples } from "./samples.js" */
/** @import { Column } from "./table.js" */
import { element, make } from "./dom.js";
import {
  changeClass,
  changeText,
  countText,
  intervalText,
  marginText,
  measures,
  measureText,
  shareOf,
} from "./figures.js";
import { formatNumber, formatValue } from "./format.js";
import { frameKey } from "./profile.js";
import { state, update } from "./state.js";
import { functionCell, gaugeCell, quietCell, showTable } from "./table.js";

/** @typedef {"flat" | "cumulative"} Which */

const COST_TITLES = { flat: "Flat", cumulative: "Cumulative" };

/** @param {Frame} frame */
export function openCalls(frame) {
  update({ view: "calls", subject: frameKey(frame) });
}

/**
 * @param {Samples} samples
 * @param {Which} which
 * @param {FunctionCost[]} costs
 * @returns {Column<FunctionCost>[]}
 */
function costColumns(samples, which, costs) {
  const largest = costs.reduce((most, cost) => Math.max(most, shareOf(samples, cost[which])), 0);
  return [
    {
      title: COST_TITLES[which],
      width: 130,
      cell: (row) => gaugeCell(shareOf(samples, row[which]), largest),
      key: which,
      order: (a, b) => b[which].after - a[which].after || b.cumulative.after - a.cumulative.after,
    },
    { title: "Margin", width: 64, cell: (row) => quietCell(marginText(samples, row[which])) },
    {
      title: samples.type.name,
      width: 92,
      cell: (row) => formatValue(row[which].after, samples.type.unit),
    },
    {
      title: "Samples",
      width: 80,
      cell: (row) => quietCell(formatNumber(Math.round(row[which].countAfter))),
    },
  ];
}

/**
 * What noise does not explain comes first.
 * @param {Change | undefined} a
 * @param {Change | undefined} b
 */
function byChange(a = [0, 0, 0, false], b = [0, 0, 0, false]) {
  return Number(b[3]) - Number(a[3]) || Math.abs(b[0]) - Math.abs(a[0]);
}

/**
 * @param {Samples} samples
 * @param {Which} which
 * @returns {Column<FunctionCost>[]}
 */
function changeColumns(samples, which) {
  const scale = samples.profile.basis === "share" ? 1 : 1.5;
  /** @param {FunctionCost} row */
  const changeOf = (row) => samples.frames[row.frame][which];
  /**
   * @param {"before" | "after"} side
   * @param {string} title
   * @returns {Column<FunctionCost>}
   */
  const sideColumn = (side, title) => ({
    title,
    width: 68 * scale,
    cell: (row) => {
      const count = side === "before" ? row[which].countBefore : row[which].countAfter;
      const title = countText(samples, count);
      return make("span", { title }, measureText(samples, measures(samples, row[which])[side]));
    },
    key: `${which}-${side}`,
    order: (a, b) => b[which][side] - a[which][side],
  });
  return [
    {
      title: `${COST_TITLES[which]} change`,
      width: 156,
      cell: (row) => {
        const change = changeOf(row);
        const noise = change?.[0] && !change[3] ? "noise " : "";
        return make(
          "span",
          { class: changeClass(change) },
          change?.[0] ? noise + changeText(samples, change[0]) : "",
        );
      },
      key: which,
      order: (a, b) => byChange(changeOf(a), changeOf(b)),
    },
    {
      title: "Interval",
      width: scale > 1 ? 220 : 120,
      cell: (row) => {
        const change = changeOf(row);
        return quietCell(change && row[which].width ? intervalText(samples, change) : "");
      },
    },
    sideColumn("before", "Before"),
    sideColumn("after", "After"),
  ];
}

/**
 * @param {Samples} samples
 * @param {FunctionCost[]} costs
 * @param {Uint8Array | undefined} marks
 */
export function showTableView(samples, costs, marks) {
  const { frames } = samples;
  const figures = samples.profile.isComparison ? changeColumns : costColumns;
  /** @type {Column<FunctionCost>} */
  const names = {
    title: "Function",
    cell: (row) => functionCell(frames[row.frame], openCalls),
    key: "name",
    order: (a, b) => (frames[a.frame].name < frames[b.frame].name ? -1 : 1),
  };
  const columns = [
    names,
    ...figures(samples, "flat", costs),
    ...figures(samples, "cumulative", costs),
  ];
  const isKnown = columns.some(({ key }) => key === state.sort.replace(/^-/, ""));
  showTable(
    element("table-view"),
    columns,
    marks ? costs.filter(({ frame }) => marks[frame]) : costs,
    isKnown ? state.sort : "flat",
    (sort) => update({ sort }, "replace"),
  );
}
