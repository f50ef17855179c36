// The table of flat and cumulative costs, or of their changes.
/** @import { FunctionCost } from "./functions.js" */
/** @import { Change, Frame } from "./profile.js" */
/** @import { Samples } from "./samples.js" */
/** @import { Column } from "./table.js" */
import { element, make } from "./dom.js";
import {
  changeClass,
  changeText,
  changeUnit,
  countText,
  intervalText,
  marginText,
  measureFigure,
  measures,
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
  element("callers-flame").focus();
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
  /** @param {FunctionCost} row */
  const changeOf = (row) => samples.frames[row.frame][which];
  /**
   * @param {"before" | "after"} side
   * @param {string} title
   * @returns {Column<FunctionCost>}
   */
  const sideColumn = (side, title) => ({
    title,
    width: 76,
    cell: (row) => {
      const count = side === "before" ? row[which].countBefore : row[which].countAfter;
      const title = countText(samples, count);
      return make("span", { title }, measureFigure(samples, measures(samples, row[which])[side]));
    },
    key: `${which}-${side}`,
    order: (a, b) => b[which][side] - a[which][side],
  });
  return [
    {
      title: `${COST_TITLES[which]}, ${changeUnit(samples)[1]}`,
      width: which === "flat" ? 120 : 170,
      cell: (row) => {
        const change = changeOf(row);
        if (!change?.[0]) return "";
        const mark = change[3] ? (change[0] > 0 ? "▲ " : "▼ ") : "";
        const title = change[3] ? "Beyond noise" : "Within noise";
        return make(
          "span",
          { class: changeClass(change), title },
          mark + changeText(samples, change[0]),
        );
      },
      key: which,
      order: (a, b) => byChange(changeOf(a), changeOf(b)),
    },
    {
      title: "Interval",
      width: 140,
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
