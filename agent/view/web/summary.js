// What the view rests on, and the meaning of its colours.
/** @import { Content } from "./dom.js" */
/** @import { Side } from "./profile.js" */
/** @import { Samples } from "./samples.js" */
import { changeColour, kindColour, mutedColour } from "./colours.js";
import { element, make, makeSwatch } from "./dom.js";
import { countText } from "./figures.js";
import {
  formatCount,
  formatPoints,
  formatRate,
  formatSpan,
  formatValue,
  SECOND,
} from "./format.js";
import { widestMargin } from "./margins.js";

const FEW_SAMPLES = 100;

/**
 * @param {Samples} samples
 * @param {Side} side
 * @param {number} value
 * @param {number} count
 * @returns {Content[]}
 */
function describeSide(samples, { seconds }, value, count) {
  const { type } = samples;
  const length = formatValue(seconds * 1e9, "nanoseconds");
  const over =
    seconds && !type.isLevel ? ` in ${length} (${formatRate(value / seconds, type)})` : "";
  return [
    make("b", {}, formatValue(value, type.unit)),
    `${samples.profile.isComparison ? "" : ` ${type.name}`}${over} from `,
    make("b", {}, countText(samples, count)),
  ];
}

/**
 * @param {Samples} samples
 * @returns {Content[]}
 */
function headline(samples) {
  const { total, profile } = samples;
  const after = describeSide(
    samples,
    profile.sides[profile.sides.length - 1],
    total.after,
    total.countAfter,
  );
  if (!profile.isComparison)
    return [...after, ` · shares are good to ±${formatPoints(widestMargin(total))} points`];
  const before = describeSide(samples, profile.sides[0], total.before, total.countBefore);
  const changed = profile.frames.filter(
    ({ flat, cumulative }) => flat?.[3] || cumulative?.[3],
  ).length;
  const verdict = `${changed ? formatCount(changed, "function") : "No function"} changed beyond noise`;
  return [
    make("b", {}, verdict),
    ` · ${samples.type.name} before: `,
    ...before,
    " · after: ",
    ...after,
  ];
}

/** @param {Side} side */
function sideDetails({ title, startMs, seconds, comments }) {
  const when = startMs ? formatSpan({ start: startMs, end: startMs + seconds * SECOND }) : "";
  return [[title, when].filter(Boolean).join(": "), ...comments].filter(Boolean);
}

/** @param {Samples} samples */
function warnings({ profile, total }) {
  const fewest = profile.isComparison
    ? Math.min(total.countBefore, total.countAfter)
    : total.countAfter;
  const few = fewest < FEW_SAMPLES;
  return [...profile.notes, ...(few ? ["With so few samples, the shares are rough."] : [])];
}

/**
 * @param {Samples} samples
 * @returns {[colour: string, meaning: string][]}
 */
function legend({ profile }) {
  if (profile.isComparison)
    return [
      [changeColour(0.8), "more"],
      [changeColour(-0.8), "less"],
      [mutedColour(), "noise"],
    ];
  const kinds = new Set(profile.frames.map(({ kind }) => kind));
  kinds.delete("note");
  return [...kinds].sort().map((kind) => [kindColour(kind), kind]);
}

/** @param {Samples} samples */
export function showSummary(samples) {
  const details = samples.profile.sides.flatMap(sideDetails).map((line) => make("div", {}, line));
  element("summary").replaceChildren(
    details.length
      ? make("details", {}, make("summary", {}, ...headline(samples)), ...details)
      : make("div", {}, ...headline(samples)),
  );
  element("notes").replaceChildren(...warnings(samples).map((note) => make("li", {}, note)));
  element("legend").replaceChildren(
    ...legend(samples).map(([colour, meaning]) => make("span", {}, makeSwatch(colour), meaning)),
  );
}
