// The timeline's legend, and choosing a range on it with the pointer or the keyboard.
/** @import { Span } from "./format.js" */
/** @import { Band, TimelineData } from "./timeline_drawing.js" */
import { draggedSide } from "./compare.js";
import { element, find, make, makeButton, makeSwatch, themeValue } from "./dom.js";
import { formatClock, formatCount, formatDay, formatValue, SECOND } from "./format.js";
import { chosenAfter, chosenBefore, rangeChanges } from "./ranges.js";
import { condition, toggleCondition } from "./selector.js";
import { state, update } from "./state.js";
import { coloursOfSeries, levelText, Plot } from "./timeline_drawing.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

const SHORTEST_DRAG = 4;
const KEY_STEPS = 20;

/** @param {string | null} name */
const seriesTitle = (name) => (name === null ? "others" : name || "(no service)");

/**
 * @param {number} one
 * @param {number} other
 * @returns {Span} In whole seconds, and never empty.
 */
function spanBetween(one, other) {
  const start = Math.round(Math.min(one, other) / SECOND) * SECOND;
  return {
    start,
    end: Math.max(Math.round(Math.max(one, other) / SECOND) * SECOND, start + SECOND),
  };
}

export class Timeline {
  canvas = find("timeline", HTMLCanvasElement);
  /** @type {Span} */
  period = { start: 0, end: 1 };
  /** @type {TimelineData | undefined} */
  data;
  /** @type {{fromX: number, toX: number} | undefined} */
  drag;
  /** @type {number | undefined} */
  pointed;
  /** The mean value of a sample; zero if it is not known. */
  sampleWeight = 0;

  constructor() {
    const { canvas } = this;
    canvas.addEventListener("pointerdown", (event) => {
      if (event.button) return;
      canvas.setPointerCapture(event.pointerId);
      this.drag = { fromX: event.offsetX, toX: event.offsetX };
    });
    canvas.addEventListener("pointermove", (event) => this.move(event));
    canvas.addEventListener("pointerup", () => this.release());
    for (const type of ["pointerleave", "pointercancel"])
      canvas.addEventListener(type, () => this.leave());
    canvas.addEventListener("keydown", (event) => this.press(event));
    new ResizeObserver(() => this.paint()).observe(canvas);
  }

  plot() {
    return new Plot(this.canvas, this.period);
  }

  dragged() {
    if (!this.drag || Math.abs(this.drag.toX - this.drag.fromX) < SHORTEST_DRAG) return undefined;
    return spanBetween(this.plot().momentAt(this.drag.fromX), this.plot().momentAt(this.drag.toX));
  }

  /** @param {PointerEvent} event */
  move(event) {
    if (this.drag) this.drag.toX = event.offsetX;
    this.pointed = this.plot().momentAt(event.offsetX);
    showTooltip(event, this.describe(this.pointed));
    this.paint();
  }

  release() {
    const span = this.dragged();
    const wasDragging = this.drag;
    this.leave();
    if (span || (wasDragging && !state.compare)) update(rangeChanges(draggedSide(), span));
  }

  leave() {
    this.drag = undefined;
    this.pointed = undefined;
    hideTooltip();
    this.paint();
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const direction = Number(event.key === "ArrowRight") - Number(event.key === "ArrowLeft");
    const button = new Map([
      ["Enter", "zoom-in"],
      ["-", "zoom-out"],
      ["Escape", "range-clear"],
    ]).get(event.key);
    if (event.altKey || event.ctrlKey || event.metaKey || (!direction && !button)) return;
    event.preventDefault();
    if (button) element(button).click();
    else update(rangeChanges(draggedSide(), this.nudged(direction, event.shiftKey)), "replace");
  }

  /**
   * @param {number} direction
   * @param {boolean} movesEndOnly
   */
  nudged(direction, movesEndOnly) {
    const { start, end } = this.period;
    const step = Math.max((end - start) / KEY_STEPS, SECOND);
    const span = draggedSide() === "before" ? chosenBefore() : chosenAfter();
    if (!span)
      return direction < 0
        ? spanBetween(end - 2 * step, end)
        : spanBetween(start, start + 2 * step);
    const shift = Math.min(direction * step, end - span.end);
    if (movesEndOnly) return spanBetween(span.start, Math.max(span.end + shift, span.start + step));
    const bounded = Math.max(shift, start - span.start);
    return spanBetween(span.start + bounded, span.end + bounded);
  }

  /** @param {number} moment */
  describe(moment) {
    const heading = make("b", {}, `${formatDay(moment)}, ${formatClock(moment)}`);
    if (!this.data) return [heading];
    const { startMs, endMs, profiled, series, type } = this.data;
    const step = Math.min(
      Math.floor(((moment - startMs) / (endMs - startMs)) * profiled.length),
      profiled.length - 1,
    );
    if (!profiled[step]) return [heading, make("p", { class: "quiet" }, "Not profiled")];
    const colours = coloursOfSeries(this.data);
    const rows = series.map(({ name, values }, i) =>
      make(
        "tr",
        {},
        make("td", {}, makeSwatch(colours[i]), seriesTitle(name)),
        make("td", {}, levelText(type, values[step])),
      ),
    );
    const sum = series.reduce((sum, { values }) => sum + values[step], 0) * profiled[step];
    const count = formatCount(Math.round(sum / this.sampleWeight), "sample");
    const basis = `≈${count} in these ${formatValue(profiled[step] * 1e9, "nanoseconds")}`;
    return [
      heading,
      make("table", {}, ...rows),
      make("p", { class: "quiet" }, this.sampleWeight && !type.isLevel ? basis : ""),
    ];
  }

  paint() {
    const spans = { before: chosenBefore(), after: chosenAfter() };
    spans[draggedSide()] = this.dragged() ?? spans[draggedSide()];
    /** @type {Band[]} */
    const bands = [];
    if (spans.before)
      bands.push({ span: spans.before, colour: themeValue("before"), title: "Before" });
    if (spans.after)
      bands.push({
        span: spans.after,
        colour: themeValue("after"),
        title: spans.before ? "After" : "",
      });
    this.plot().paint(this.data, bands, this.pointed);
  }

  /** @param {TimelineData} data */
  legend(data) {
    const colours = coloursOfSeries(data);
    return data.series.map(({ name, mean }, i) => {
      const content = [makeSwatch(colours[i]), seriesTitle(name)];
      const title = `${levelText(data.type, mean)} on average`;
      if (name === null) return make("span", { title }, ...content);
      const filter = () =>
        update({
          match: toggleCondition(state.match, condition("service_name", "=", name)),
          zoom: "",
        });
      return makeButton(
        { class: "plain clipped", title: `${title}. Click to filter.` },
        filter,
        ...content,
      );
    });
  }

  /**
   * @param {Span} period
   * @param {TimelineData | undefined} data
   */
  show(period, data) {
    if (data !== this.data) element("series").replaceChildren(...(data ? this.legend(data) : []));
    this.period = period;
    this.data = data;
    this.paint();
  }
}
