// The viewer in an .html file, which holds its profile.
/** @import { NameList } from "./filter.js" */
/** @import { ProfileData } from "./profile.js" */
import { element, fillPicker } from "./dom.js";
import { LabelFilter } from "./filter.js";
import { Profile } from "./profile.js";
import { Samples } from "./samples.js";
import { parseSelector } from "./selector.js";
import { remembered, state, watchState } from "./state.js";
import { NOT_SPLIT, splitOptions, Views } from "./views.js";

/**
 * @param {Samples} samples
 * @param {string} label
 * @returns {NameList}
 */
function valuesOfLabel({ profile, rows, widths }, label) {
  /** @type {Map<string, number>} */
  const shares = new Map();
  for (const row of rows) {
    const value = profile.labelSets[profile.labelSetOf[row]].get(label) ?? "";
    shares.set(value, (shares.get(value) ?? 0) + widths[row]);
  }
  return { names: [...shares].sort((a, b) => b[1] - a[1]), isCut: false };
}

/**
 * Several processes are told apart from the start.
 * @param {Profile} profile
 */
function defaultSplit({ labelSets, isComparison }) {
  /** @param {string} label */
  const differs = (label) =>
    labelSets.some((labels) => labels.get(label) !== labelSets[0].get(label));
  return (isComparison ? undefined : ["service_name", "comm"].find(differs)) ?? NOT_SPLIT;
}

/** @param {ProfileData} data */
export function startFilePage(data) {
  const profile = new Profile(data);
  const labels = profile.labelNames();
  const views = new Views();
  const samplesOf = remembered(
    (/** @type {string} */ type, /** @type {string} */ match, /** @type {string} */ by) =>
      new Samples(profile, type, parseSelector(match), by === NOT_SPLIT ? "" : by),
  );
  const split = () => state.by || defaultSplit(profile);
  // A comparison's verdicts hold for all of its samples, and not for some.
  const current = () => samplesOf(state.value, profile.isComparison ? "" : state.match, split());

  const title = [...new Set(profile.sides.map((side) => side.title))].filter(Boolean).join(" → ");
  element("place").textContent = title;
  document.title = `${title || profile.types[profile.defaultType].name} · wick`;
  element("filter").classList.toggle("absent", profile.isComparison || !labels.length);
  element("value").hidden = profile.types.length < 2;
  new LabelFilter(async (label) =>
    label
      ? valuesOfLabel(current(), label)
      : { names: labels.map((name) => [name, 1]), isCut: false },
  );

  watchState(() => {
    element("main").ariaBusy = "false";
    fillPicker("by", splitOptions(labels, split()), split());
    let samples;
    try {
      samples = current();
    } catch (error) {
      views.tell("The filter cannot be used", /** @type {Error} */ (error).message);
      return;
    }
    fillPicker(
      "value",
      profile.types.map(({ name }) => [name, name]),
      samples.type.name,
    );
    if (samples.rows.length) views.show(samples);
    else
      views.tell(
        "No samples",
        state.match
          ? "None match the filter. Labels lists what there is."
          : "This profile is empty.",
      );
  });
}
