// A cost in words and figures, always with what it rests on.
/** @import { Change, Frame } from "./profile.js" */
/** @import { Samples } from "./samples.js" */
/** @import { Cost } from "./tree.js" */
import { make } from "./dom.js";
import {
  fittingUnit,
  formatCount,
  formatNumber,
  formatPoints,
  formatShare,
  formatValue,
} from "./format.js";
import { shareMargin } from "./margins.js";

/**
 * @param {Samples} samples
 * @param {Cost} cost
 */
export function shareOf({ total }, cost) {
  return total.after ? cost.after / total.after : 0;
}

/**
 * @param {Samples} samples
 * @param {Cost} cost
 */
export function marginText(samples, cost) {
  return cost.after === samples.total.after
    ? ""
    : `±${formatPoints(shareMargin(cost, samples.total))}`;
}

/**
 * @param {Samples} samples
 * @param {number} count
 */
export function countText({ type }, count) {
  return `${type.isEstimated ? "≈" : ""}${formatCount(Math.round(count), "sample")}`;
}

/**
 * What a comparison compares: a share, a rate or a cost for each operation.
 * @param {Samples} samples
 * @param {Cost} cost
 */
export function measures({ profile }, cost) {
  const [before, after] = profile.sides.map((side) => side.scale);
  return { before: cost.before * before, after: cost.after * after };
}

/**
 * One unit for all of a comparison's figures, so that they can be read down a column.
 * @param {Samples} samples
 * @returns {[size: number, name: string]}
 */
export function changeUnit(samples) {
  const { basis } = samples.profile;
  if (basis === "share") return [0.01, "points"];
  const { before, after } = measures(samples, samples.total);
  const [size, name] = fittingUnit(Math.max(before, after) / 30, samples.type.unit);
  return [
    size,
    `${name || samples.type.name}${{ rate: "/s", operation: "/op", total: "" }[basis]}`,
  ];
}

/**
 * @param {Samples} samples
 * @param {number} measure
 */
export function measureFigure(samples, measure) {
  if (samples.profile.basis === "share") return formatShare(measure);
  const number = measure / changeUnit(samples)[0];
  return Math.abs(number) < 100 ? formatPoints(number / 100) : formatNumber(number);
}

/**
 * @param {Samples} samples
 * @param {number} measure
 */
export function measureText(samples, measure) {
  const unit = samples.profile.basis === "share" ? "" : ` ${changeUnit(samples)[1]}`;
  return measureFigure(samples, measure) + unit;
}

/**
 * With its sign, in changeUnit().
 * @param {Samples} samples
 * @param {number} change
 */
export function changeText(samples, change) {
  const size = Math.abs(change);
  const text =
    samples.profile.basis === "share" ? formatPoints(size) : measureFigure(samples, size);
  return `${change < 0 ? "−" : "+"}${text}`;
}

/**
 * @param {Samples} samples
 * @param {Change} change
 */
export function intervalText(samples, [, low, high]) {
  return `${changeText(samples, low)} to ${changeText(samples, high)}`;
}

/** @param {Change | undefined} change */
export function changeClass(change) {
  if (!change?.[3]) return "quiet";
  return change[0] > 0 ? "more" : "less";
}

/**
 * From -1 to 1; 0 unless the frame's function as a whole changed that way by more than noise.
 * @param {Samples} samples
 * @param {Frame} frame
 * @param {Cost} cost
 */
export function changeStrength(samples, frame, cost) {
  const { before, after } = measures(samples, cost);
  const isBackedUp = [frame.flat, frame.cumulative].some(
    (change) => change?.[3] && change[0] * (after - before) > 0,
  );
  return isBackedUp ? (after - before) / Math.max(Math.abs(before), Math.abs(after)) : 0;
}

/**
 * @param {Samples} samples
 * @param {Cost} cost
 */
export function costLine(samples, cost) {
  if (!samples.profile.isComparison) {
    const share = `${formatShare(shareOf(samples, cost))} ${marginText(samples, cost)}`.trim();
    const parts = [
      share,
      formatValue(cost.after, samples.type.unit),
      countText(samples, cost.countAfter),
    ];
    return parts.join(" · ");
  }
  const { before, after } = measures(samples, cost);
  const line = `${measureText(samples, before)} → ${measureText(samples, after)}`;
  return `${line} · ${formatValue(Math.round(cost.countBefore), "count")} → ${countText(samples, cost.countAfter)}`;
}

/** @param {string[]} cells */
function figureRow(...cells) {
  return make("tr", {}, ...cells.map((text) => make("td", {}, text)));
}

/**
 * @param {Samples} samples
 * @param {string} title
 * @param {Cost} cost
 */
function costRow(samples, title, cost) {
  return figureRow(
    title,
    formatShare(shareOf(samples, cost)),
    marginText(samples, cost),
    formatValue(cost.after, samples.type.unit),
    countText(samples, cost.countAfter),
  );
}

/**
 * @param {Samples} samples
 * @param {Frame} frame
 * @param {Cost} cost
 */
function comparisonFigures(samples, frame, cost) {
  const { before, after } = measures(samples, cost);
  const { unit } = samples.type;
  const table = make(
    "table",
    {},
    figureRow(
      "Before",
      measureText(samples, before),
      formatValue(cost.before, unit),
      countText(samples, cost.countBefore),
    ),
    figureRow(
      "After",
      measureText(samples, after),
      formatValue(cost.after, unit),
      countText(samples, cost.countAfter),
    ),
  );
  const verdicts = /** @type {const} */ (["cumulative", "flat"]).flatMap((which) => {
    const change = frame[which];
    if (!change || (which === "flat" && !change[0])) return [];
    const size = make(
      "span",
      { class: changeClass(change) },
      `${changeText(samples, change[0])} ${changeUnit(samples)[1]}`,
    );
    const noise = change[3] ? "" : ", within noise";
    return make(
      "p",
      {},
      `The whole function, ${which}: `,
      size,
      ` (${intervalText(samples, change)})${noise}`,
    );
  });
  return [table, ...verdicts];
}

/**
 * The body of a tooltip.
 * @param {Samples} samples
 * @param {Frame} frame
 * @param {Cost} cost
 * @param {Cost | undefined} flat
 */
export function frameFigures(samples, frame, cost, flat) {
  const origin = [frame.kind === "note" ? "" : frame.kind, frame.module, frame.file];
  const heading = [
    make("b", { class: "code" }, frame.name),
    make("p", { class: "quiet" }, origin.filter(Boolean).join(" · ")),
  ];
  if (samples.profile.isComparison) return [...heading, ...comparisonFigures(samples, frame, cost)];
  const rows = flat
    ? [costRow(samples, "Cumulative", cost), costRow(samples, "Flat", flat)]
    : [costRow(samples, "On this path", cost)];
  return [...heading, make("table", {}, ...rows)];
}
