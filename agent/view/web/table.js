// A table of functions, with any columns.
/** @import { Content } from "./dom.js" */
/** @import { Frame } from "./profile.js" */
import { kindColour } from "./colours.js";
import { make, makeButton, makeSwatch } from "./dom.js";
import { formatNumber, formatShare } from "./format.js";

const ROWS_AT_A_TIME = 200;

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {number} [width]
 * @property {(row: Row) => Content} cell
 * @property {string} [key] Its name in the address, if the table can be sorted by it.
 * @property {(a: Row, b: Row) => number} [order]
 */

/**
 * @param {Frame} frame
 * @param {(frame: Frame) => void} open
 */
export function functionCell(frame, open) {
  const origin = frame.module || (frame.kind === "note" ? "" : frame.kind);
  return makeButton(
    { class: "plain clipped", title: frame.name },
    () => open(frame),
    makeSwatch(kindColour(frame.kind)),
    make("span", { class: "code" }, frame.name),
    make("span", { class: "module" }, frame.name.startsWith(`${origin}+`) ? "" : origin),
  );
}

/**
 * @param {number} share
 * @param {number} largest The share that fills the cell.
 */
export function gaugeCell(share, largest) {
  const gauge = make("span", { class: "gauge" }, formatShare(share));
  gauge.style.setProperty("--share", `${100 * Math.abs(share / (largest || 1))}%`);
  return gauge;
}

/** @param {string} text */
export function quietCell(text) {
  return make("span", { class: "quiet" }, text);
}

/**
 * @template Row
 * @param {Column<Row>} column
 * @param {string} sort A column's key, after a minus for the other way round.
 * @param {(sort: string) => void} onSort
 */
function headerCell({ title, width, key }, sort, onSort) {
  const cell = make("th", { scope: "col" }, title);
  if (width) cell.style.width = `${width}px`;
  if (!key) return cell;
  if (sort === key || sort === `-${key}`)
    cell.ariaSort = (sort === key) === (key === "name") ? "ascending" : "descending";
  const resort = () => {
    onSort(sort === key ? `-${key}` : key);
    document.getElementById(`sort-${key}`)?.focus();
  };
  cell.replaceChildren(makeButton({ class: "plain", id: `sort-${key}` }, resort, title));
  return cell;
}

/**
 * @template Row
 * @param {HTMLElement} place
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows
 * @param {string} sort
 * @param {(sort: string) => void} onSort
 */
export function showTable(place, columns, rows, sort = "", onSort = () => {}) {
  const order = columns.find(({ key }) => key === sort.replace(/^-/, ""))?.order;
  const sorted = order ? rows.slice().sort(sort[0] === "-" ? (a, b) => order(b, a) : order) : rows;
  const body = make("tbody", {});
  const extend = () => {
    for (const row of sorted.slice(body.rows.length, body.rows.length + ROWS_AT_A_TIME))
      body.append(make("tr", {}, ...columns.map(({ cell }) => make("td", {}, cell(row)))));
    more.hidden = body.rows.length === sorted.length;
    more.textContent = `Show more of the other ${formatNumber(sorted.length - body.rows.length)}`;
  };
  const more = makeButton({ class: "below" }, extend);
  extend();
  const head = make("tr", {}, ...columns.map((column) => headerCell(column, sort, onSort)));
  place.replaceChildren(make("table", { class: "costs" }, make("thead", {}, head), body), more);
  place.scrollTop = 0;
}
