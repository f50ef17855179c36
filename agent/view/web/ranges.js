// The times that the state stands for: the period of the timeline, and the ranges chosen on it.
/** @import { Span } from "./format.js" */
import { DAY, HOUR, MINUTE, SECOND } from "./format.js";
import { state } from "./state.js";

/** @type {Map<string, [title: string, length: number]>} */
export const PERIODS = new Map([
  ["5m", ["Last 5 minutes", 5 * MINUTE]],
  ["15m", ["Last 15 minutes", 15 * MINUTE]],
  ["1h", ["Last hour", HOUR]],
  ["6h", ["Last 6 hours", 6 * HOUR]],
  ["24h", ["Last 24 hours", DAY]],
  ["7d", ["Last 7 days", 7 * DAY]],
  ["all", ["All that is kept", Number.POSITIVE_INFINITY]],
]);
export const SHORTEST_PERIOD = 10 * SECOND;

/** @param {number} moment */
export function momentText(moment) {
  return new Date(moment).toISOString().replace(".000", "");
}

/**
 * @param {string} from
 * @param {string} to
 * @returns {Span | undefined}
 */
export function parseSpan(from, to) {
  const span = { start: Date.parse(from), end: Date.parse(to) };
  return span.start >= 0 && span.start < span.end ? span : undefined;
}

export const chosenAfter = () => parseSpan(state.from, state.to);
export const chosenBefore = () =>
  state.compare ? parseSpan(state.beforeFrom, state.beforeTo) : undefined;
export const fixedPeriod = () => parseSpan(state.start, state.end);
export const recentPeriod = () => PERIODS.get(state.last) ?? ["Last hour", HOUR];

/**
 * A recent period starts no sooner than the history does, and reaches back to the chosen ranges.
 * @param {Span} kept
 * @param {number} now
 * @returns {Span}
 */
export function timelinePeriod(kept, now) {
  const end = now - kept.end < MINUTE || state.last === "all" ? kept.end : now;
  const chosen = [chosenAfter(), chosenBefore()].flatMap((span) => span?.start ?? []);
  const start = Math.min(Math.max(end - recentPeriod()[1], kept.start), ...chosen, end - 1);
  return fixedPeriod() ?? { start, end };
}

/**
 * Without a range of its own, the side before shares that of the side after.
 * @param {Span} period
 */
export function comparedRanges(period) {
  const after = chosenAfter() ?? period;
  return { before: chosenBefore() ?? after, after };
}

/**
 * The changes to the state that choose a range, or none.
 * @param {"before" | "after"} side
 * @param {Span | undefined} span
 */
export function rangeChanges(side, span) {
  const [from, to] = span ? [momentText(span.start), momentText(span.end)] : ["", ""];
  return side === "before" ? { beforeFrom: from, beforeTo: to } : { from, to };
}
