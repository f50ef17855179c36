// The controls for comparing two ranges, two groups of labels, or both.
/** @import { NameSource } from "./filter.js" */
/** @import { Span } from "./format.js" */
import { element, field, make, picker } from "./dom.js";
import { bindSelector } from "./filter.js";
import { formatSpan, SECOND } from "./format.js";
import { chosenAfter, chosenBefore, comparedRanges, rangeChanges } from "./ranges.js";
import { condition } from "./selector.js";
import { state, update } from "./state.js";

const MAX_SUGGESTIONS = 100;

export const comparesLabels = () => Boolean(state.rest) || state.beforeMatch !== state.afterMatch;

/** The side whose range a drag on the timeline sets. */
export function draggedSide() {
  return state.compare && field("pick-before").checked ? "before" : "after";
}

/**
 * The chosen range against as much time just before it, or else the period's two halves.
 * @param {Span} period
 */
function firstRanges(period) {
  const middle = Math.round((period.start + period.end) / 2 / SECOND) * SECOND;
  const after = chosenAfter() ?? { start: middle, end: period.end };
  const before = { start: Math.max(2 * after.start - after.end, period.start), end: after.start };
  const later = { start: after.end, end: Math.min(2 * after.end - after.start, period.end) };
  const hasRoom = before.end - before.start >= (later.end - later.start) / 2;
  return hasRoom
    ? { ...rangeChanges("before", before), ...rangeChanges("after", after) }
    : { ...rangeChanges("before", after), ...rangeChanges("after", later) };
}

export class CompareControls {
  /** @type {Span | undefined} */
  period;
  /** Ranges that nobody chose give way when labels are compared. */
  guessed = { before: "", after: "", from: "", to: "" };
  suggested = "?";
  isLevel = false;

  /** @param {NameSource} list */
  constructor(list) {
    this.list = list;
    element("compare").addEventListener("click", () => this.toggle());
    field("rest").addEventListener("change", () =>
      update({ rest: field("rest").checked ? "1" : "" }),
    );
    picker("basis").addEventListener("change", () => update({ basis: picker("basis").value }));
    bindSelector("before-match", "beforeMatch", "sides");
    bindSelector("after-match", "afterMatch", "sides");
    for (const id of ["before-match", "after-match"])
      for (const type of ["focus", "input"])
        field(id).addEventListener(type, () => this.suggest(field(id).value));
  }

  toggle() {
    const { from, to } = state;
    const blank = { beforeMatch: "", afterMatch: "", rest: "", basis: "", zoom: "" };
    if (state.compare) {
      const kept = this.hasGuessedRanges() ? { from: this.guessed.from, to: this.guessed.to } : {};
      update({ compare: "", ...blank, ...rangeChanges("before", undefined), ...kept });
    } else if (this.period) {
      const ranges = firstRanges(this.period);
      this.guessed = { before: ranges.beforeFrom ?? "", after: ranges.from ?? "", from, to };
      // A leak can leave every share as it was.
      update({ compare: "1", ...ranges, basis: this.isLevel ? "rate" : "" });
    }
  }

  hasGuessedRanges() {
    const { before, after } = this.guessed;
    return Boolean(before) && state.beforeFrom === before && state.from === after;
  }

  /**
   * Offers the labels, and after `name=` that label's values.
   * @param {string} typed
   */
  async suggest(typed) {
    const label = /^\s*(\w+)=/.exec(typed)?.[1] ?? "";
    if (label === this.suggested) return;
    this.suggested = label;
    const { names } = await this.list(label).catch(() => ({ names: [] }));
    if (label !== this.suggested) return;
    const options = names
      .slice(0, MAX_SUGGESTIONS)
      .map(([name]) => make("option", { value: label ? condition(label, "=", name) : `${name}=` }));
    element("conditions").replaceChildren(...options);
  }

  /** Returns whether it has changed the state, so that the caller's work is out of date. */
  dropGuessForLabels() {
    if (!this.hasGuessedRanges() || !comparesLabels()) return false;
    update(
      { ...rangeChanges("before", undefined), from: this.guessed.from, to: this.guessed.to },
      "replace",
    );
    return true;
  }

  /**
   * @param {Span} period
   * @param {boolean} isLevel Whether the type says how much there is, as memory in use does.
   */
  show(period, isLevel) {
    this.period = period;
    this.isLevel = isLevel;
    picker("basis").options[1].text = isLevel ? "By amount" : "By rate";
    element("compare").ariaPressed = String(Boolean(state.compare));
    element("sides").hidden = !state.compare;
    element("before-range").textContent = chosenBefore()
      ? formatSpan(comparedRanges(period).before)
      : "The same time";
    element("after-range").textContent = formatSpan(comparedRanges(period).after);
    field("rest").checked = Boolean(state.rest);
    field("before-match").disabled = Boolean(state.rest);
    picker("basis").value = state.basis === "rate" ? "rate" : "";
  }
}
