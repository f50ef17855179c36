// Numbers and times as people read them.

/** @typedef {{start: number, end: number}} Span In milliseconds since 1970. */

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

/** @type {[number, string][]} */
const TIME_UNITS = [
  [3600e9, "h"],
  [60e9, "min"],
  [1e9, "s"],
  [1e6, "ms"],
  [1e3, "µs"],
  [1, "ns"],
];
/** @type {[number, string][]} */
const SIZE_UNITS = [
  [1e12, "TB"],
  [1e9, "GB"],
  [1e6, "MB"],
  [1e3, "kB"],
  [1, "B"],
];

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const THREE_DIGITS = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

/** @param {number} number */
export function formatNumber(number) {
  return (Math.abs(number) < 100 ? THREE_DIGITS : WHOLE).format(number);
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function formatCount(count, noun) {
  return `${WHOLE.format(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * The largest multiple of a unit that a value reaches, and its name.
 * @param {number} value
 * @param {string} unit As pprof names it.
 * @returns {[size: number, name: string]}
 */
export function fittingUnit(value, unit) {
  const units = unit === "nanoseconds" ? TIME_UNITS : unit === "bytes" ? SIZE_UNITS : undefined;
  if (!units) return [1, unit === "count" ? "" : unit];
  return units.find(([size]) => Math.abs(value) >= size) ?? units[units.length - 1];
}

/**
 * @param {number} value
 * @param {string} unit
 */
export function formatValue(value, unit) {
  const [size, name] = fittingUnit(value, unit);
  return value ? `${formatNumber(value / size)} ${name}`.trim() : "0";
}

/**
 * @param {number} perSecond
 * @param {import("./profile.js").SampleType} type
 */
export function formatRate(perSecond, type) {
  if (type.unit !== "nanoseconds") return `${formatValue(perSecond, type.unit)}/s`;
  const number = formatNumber(perSecond / 1e9);
  return `${number} ${type.name === "cpu" ? "core" : "thread"}${number === "1" ? "" : "s"}`;
}

/** @param {number} share From 0 to 1. */
export function formatPoints(share) {
  const points = 100 * share;
  return points.toFixed(points && Math.abs(points) < 0.995 ? 2 : 1);
}

/** @param {number} share */
export function formatShare(share) {
  if (share === 0 || share === 1) return `${100 * share}%`;
  return share > 0 && share < 0.00005 ? "<0.01%" : `${formatPoints(share)}%`;
}

/** @param {number} moment */
export function formatDay(moment) {
  return new Date(moment).toLocaleDateString("en", { month: "short", day: "numeric" });
}

/**
 * The local time, as 2026-03-01T03:10:00.
 * @param {number} moment
 */
export function formatLocal(moment) {
  const offset = new Date(moment).getTimezoneOffset() * MINUTE;
  return new Date(moment - offset).toISOString().slice(0, 19);
}

/** @param {number} moment */
export function formatClock(moment) {
  return formatLocal(moment).slice(11);
}

/** @param {Span} span */
export function formatSpan({ start, end }) {
  const endDay = formatDay(end) === formatDay(start) ? "" : `${formatDay(end)}, `;
  return `${formatDay(start)}, ${formatClock(start)} – ${endDay}${formatClock(end)}`;
}
