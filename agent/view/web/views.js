// The card with the three views of some samples, and its controls.
/** @import { Samples } from "./samples.js" */
import { CallsView } from "./calls_view.js";
import { element, field, make, picker } from "./dom.js";
import { costLine } from "./figures.js";
import { FlameView } from "./flame_view.js";
import { formatCount } from "./format.js";
import { functionCosts } from "./functions.js";
import { searchFrames } from "./search.js";
import { remembered, state, update } from "./state.js";
import { showHint } from "./status.js";
import { showSummary } from "./summary.js";
import { showTableView } from "./table_view.js";
import { hideTooltip } from "./tooltip.js";

export const VIEW_NAMES = ["flame", "table", "calls"];
/** In the address, where no label means the default one. */
export const NOT_SPLIT = "-";

const currentView = () => (VIEW_NAMES.includes(state.view) ? state.view : "flame");

/** @param {string} view */
export function chooseView(view) {
  update({ view: view === "flame" ? "" : view });
  element(`tab-${view}`).focus();
}

export function toggleInverted() {
  update({ view: "", inverted: state.inverted ? "" : "1", zoom: "" });
}

/**
 * @param {string[]} labels
 * @param {string} chosen
 * @returns {[string, string][]}
 */
export function splitOptions(labels, chosen) {
  const names = new Set([NOT_SPLIT, ...labels, chosen]);
  return [...names].map((name) => [name, name === NOT_SPLIT ? "Not split" : `By ${name}`]);
}

export class Views {
  flame = new FlameView();
  calls = new CallsView();
  costsOf = remembered(functionCosts);
  marksOf = remembered(searchFrames);

  constructor() {
    for (const [i, view] of VIEW_NAMES.entries()) {
      element(`tab-${view}`).addEventListener("click", () => chooseView(view));
      element(`tab-${view}`).addEventListener("keydown", ({ key }) => {
        const next = VIEW_NAMES[i + Number(key === "ArrowRight") - Number(key === "ArrowLeft")];
        if (next && next !== view) chooseView(next);
      });
    }
    element("inverted").addEventListener("click", toggleInverted);
    picker("by").addEventListener("change", () => update({ by: picker("by").value, zoom: "" }));
    field("search").addEventListener("input", () => {
      const subject = currentView() === "calls" ? "" : state.subject;
      update({ search: field("search").value, subject }, "replace");
    });
  }

  /** @param {boolean} hasSamples */
  showControls(hasSamples) {
    for (const view of VIEW_NAMES) {
      const isCurrent = view === currentView();
      element(`tab-${view}`).ariaSelected = String(isCurrent);
      element(`tab-${view}`).tabIndex = isCurrent ? 0 : -1;
      element(`${view}-view`).hidden = !isCurrent || !hasSamples;
    }
    for (const id of ["inverted", "by"]) element(id).hidden = currentView() !== "flame";
    for (const id of ["about", "notes", "footer", "found"]) element(id).hidden = !hasSamples;
    element("message").hidden = hasSamples;
    element("reset-zoom").hidden = true;
    element("inverted").ariaPressed = String(Boolean(state.inverted));
    if (field("search").value !== state.search) field("search").value = state.search;
    hideTooltip();
  }

  /**
   * In place of a view.
   * @param {string} title
   * @param {string} text
   */
  tell(title, text) {
    this.showControls(false);
    element("message").replaceChildren(
      make("h2", {}, title),
      make("div", { class: "quiet" }, text),
    );
  }

  /** @param {Samples} samples */
  show(samples) {
    const marks = this.marksOf(samples, state.search);
    const found = marks?.reduce((sum, mark) => sum + mark, 0);
    element("found").textContent = "";
    if (marks)
      element("found").textContent = found
        ? `${formatCount(found, "name")}: ${costLine(samples, samples.costOfMarked(marks))}`
        : "Nothing found";
    showSummary(samples);
    this.showControls(true);
    if (currentView() === "flame") {
      this.flame.show(samples, marks);
    } else if (!this.costsOf(samples).length) {
      this.tell("No functions", "These samples have no frames.");
    } else if (currentView() === "table") {
      showTableView(samples, this.costsOf(samples), marks);
      const reading = samples.profile.isComparison
        ? "▲ and ▼ mark changes beyond noise."
        : "Margins hold 95 times in 100.";
      showHint(`Flat is a function's own cost; cumulative includes all that it calls. ${reading}`);
    } else {
      this.calls.show(samples, this.costsOf(samples), marks);
    }
  }
}
