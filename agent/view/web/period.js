// The controls for the time that the timeline covers.
/** @import { Span } from "./format.js" */
import { element, field, makeButton, menu, onSubmit } from "./dom.js";
import { formatLocal, formatSpan } from "./format.js";
import {
  chosenAfter,
  chosenBefore,
  fixedPeriod,
  momentText,
  PERIODS,
  parseSpan,
  rangeChanges,
  recentPeriod,
  SHORTEST_PERIOD,
} from "./ranges.js";
import { state, update } from "./state.js";

const ZOOM_OUT_FACTOR = 4;

/** A comparison's ranges stay, since they may lie further apart than the timeline shows. */
const withoutRange = () => (state.compare ? {} : rangeChanges("after", undefined));

/** @param {Span} span */
const periodChanges = (span) => ({
  last: "",
  start: momentText(span.start),
  end: momentText(span.end),
});

export class PeriodControls {
  /** @type {Span | undefined} */
  period;
  now = 0;

  /** @param {() => void} refresh */
  constructor(refresh) {
    for (const [last, [title]] of PERIODS) {
      const choose = () => {
        this.close();
        update({ last, start: "", end: "", ...withoutRange() });
        refresh();
      };
      element("presets").append(makeButton({ class: "item", value: last }, choose, title));
    }
    menu("period").addEventListener("toggle", () => this.fillFields());
    element("exact").addEventListener("input", () => {
      const isWrong = field("exact-end").value <= field("exact-start").value;
      field("exact-end").setCustomValidity(isWrong ? "Give a time after the start." : "");
    });
    onSubmit("exact", () => {
      const span = parseSpan(field("exact-start").value, field("exact-end").value);
      this.close();
      if (span) update({ ...periodChanges(span), ...withoutRange() });
    });
    element("zoom-in").addEventListener("click", () => this.zoomIn());
    element("zoom-out").addEventListener("click", () => this.zoomOut());
    element("range-clear").addEventListener("click", () =>
      update({ ...rangeChanges("before", undefined), ...rangeChanges("after", undefined) }),
    );
  }

  close() {
    menu("period").open = false;
    element("period-name").focus();
  }

  fillFields() {
    const span = chosenAfter() ?? this.period;
    if (!span) return;
    field("exact-start").value = formatLocal(span.start);
    field("exact-end").value = formatLocal(span.end);
    field("exact-end").setCustomValidity("");
  }

  zoomIn() {
    const spans = [chosenBefore(), chosenAfter()].flatMap((span) => span ?? []);
    if (!spans.length) return;
    const start = Math.min(...spans.map((span) => span.start));
    const end = Math.max(...spans.map((span) => span.end));
    update({ ...periodChanges({ start, end }), ...withoutRange() });
  }

  zoomOut() {
    if (!this.period) return;
    const length = Math.max(this.period.end - this.period.start, SHORTEST_PERIOD);
    const wanted = this.period.end + Math.round((length * (ZOOM_OUT_FACTOR - 1)) / 2);
    const end = Math.max(Math.min(wanted, this.now), this.period.end);
    update(periodChanges({ start: Math.max(end - length * ZOOM_OUT_FACTOR, 0), end }));
  }

  /**
   * @param {Span} period
   * @param {number} now
   */
  show(period, now) {
    this.period = period;
    this.now = now;
    const chosen = chosenAfter();
    element("period-name").textContent = fixedPeriod() ? formatSpan(period) : recentPeriod()[0];
    element("range").textContent =
      chosen && !state.compare ? formatSpan(chosen) : "Drag to choose a range";
    for (const id of ["range-clear", "zoom-in"]) element(id).hidden = !chosen && !chosenBefore();
  }
}
