// A frame's hue tells what kind of code it is, and in a comparison how it changed.
/** @import { Frame } from "./profile.js" */
import { frameKey } from "./profile.js";

/** @type {Map<string, [hue: number, saturation: number]>} */
const KIND_COLOURS = new Map([
  ["native", [30, 88]],
  ["kernel", [200, 58]],
  ["python", [135, 46]],
  ["ruby", [345, 72]],
  ["java", [262, 64]],
  ["javascript", [68, 58]],
  ["note", [30, 4]],
  ["label", [215, 16]],
]);
const OTHER_HUES = [170, 295, 100, 230];

const SERIES_COLOURS = [
  "#ec8238",
  "#4a90d9",
  "#4fae7b",
  "#a577d6",
  "#e0b63a",
  "#e0688c",
  "#3cb4bd",
  "#9a8062",
];
export const OTHER_SERIES_COLOUR = "#a3a09a";
export const MAX_SERIES = SERIES_COLOURS.length;

/** For names on any colour but the muted one. */
export const INK = "#1e1a15";

const isDark = () => document.documentElement.dataset.theme === "dark";

/**
 * @param {number} hue
 * @param {number} saturation
 * @param {number} depth From 0, the palest, to 1.
 */
function shade(hue, saturation, depth) {
  return isDark()
    ? `hsl(${hue} ${saturation * (0.5 + 0.3 * depth)}% ${74 - 16 * depth}%)`
    : `hsl(${hue} ${saturation}% ${91 - 27 * depth}%)`;
}

/** @param {string} kind */
function hueOfKind(kind) {
  return KIND_COLOURS.get(kind) ?? [OTHER_HUES[kind.charCodeAt(0) % OTHER_HUES.length || 0], 50];
}

/** @param {string} kind */
export function kindColour(kind) {
  const [hue, saturation] = hueOfKind(kind);
  return shade(hue, saturation, 0.9);
}

/**
 * Neighbours differ a little, and a function always looks the same.
 * @param {Frame} frame
 */
export function frameColour(frame) {
  const [hue, saturation] = hueOfKind(frame.kind);
  const hash = Number.parseInt(frameKey(frame), 36) >>> 8;
  const depth = saturation < 20 ? 0.3 : 0.42 + (hash % 7) / 16;
  return shade(hue - 9 + (hash % 19), saturation, depth);
}

/** For frames that a search did not find, that did not change, or that are too narrow to draw. */
export function mutedColour() {
  return isDark() ? "#34383e" : "#e9e6e1";
}

/** @param {number} strength From -1, for all gone, to 1, for all new. */
export function changeColour(strength) {
  return shade(strength > 0 ? 4 : 212, 84, 0.25 + 0.75 * Math.abs(strength) ** 0.6);
}

/**
 * A service keeps its colour while the page is open, unless another one shown has taken it.
 * @type {Map<string, string>}
 */
const colourOfSeries = new Map();

/** @param {string[]} names At most MAX_SERIES. */
export function seriesColours(names) {
  const free = new Set(SERIES_COLOURS);
  const unplaced = names.filter((name) => !free.delete(colourOfSeries.get(name) ?? ""));
  for (const [i, colour] of [...free].slice(0, unplaced.length).entries())
    colourOfSeries.set(unplaced[i], colour);
  return colourOfSeries;
}
