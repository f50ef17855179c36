// Paints the timeline: a stack of series over time, its axes, and the chosen ranges.
/** @import { Span } from "./format.js" */
/** @import { SampleType } from "./profile.js" */
import { OTHER_SERIES_COLOUR, seriesColours } from "./colours.js";
import { freshCanvas, themeValue } from "./dom.js";
import {
  DAY,
  formatClock,
  formatDay,
  formatRate,
  formatValue,
  HOUR,
  MINUTE,
  SECOND,
} from "./format.js";

/**
 * @typedef {object} TimelineData
 * @property {number} startMs
 * @property {number} endMs
 * @property {SampleType} type
 * @property {number[]} profiled The seconds of each step that were profiled.
 * @property {{name: string | null, mean: number, values: number[]}[]} series Rates for each second,
 *   or levels. The one with no name is the sum of the smaller ones.
 *
 * @typedef {{span: Span, colour: string, title: string}} Band
 */

const PLOT_MARGIN = { left: 76, right: 12, top: 12, bottom: 22 };
const TICK_DISTANCE = 100;
const TICK_LENGTHS = [
  ...[1, 2, 5, 10, 15, 30].flatMap((count) => [count * SECOND, count * MINUTE]),
  ...[1, 2, 3, 6, 12].map((count) => count * HOUR),
  ...[1, 2, 7, 14, 28].map((count) => count * DAY),
].sort((a, b) => a - b);

/**
 * @param {SampleType} type
 * @param {number} level
 */
export function levelText(type, level) {
  return type.isLevel ? formatValue(level, type.unit) : formatRate(level, type);
}

/** @param {TimelineData} data */
export function coloursOfSeries({ series }) {
  const colours = seriesColours(series.flatMap(({ name }) => name ?? []));
  return series.map(
    ({ name }) => (name === null ? undefined : colours.get(name)) ?? OTHER_SERIES_COLOUR,
  );
}

/** @param {number} highest */
function roundCeiling(highest) {
  const power = 10 ** Math.floor(Math.log10(highest || 1));
  return power * ([1, 1.2, 1.6, 2, 3, 4, 5, 6, 8].find((step) => step * power >= highest) ?? 10);
}

export class Plot {
  /**
   * @param {HTMLCanvasElement} canvas
   * @param {Span} period
   */
  constructor(canvas, period) {
    this.canvas = canvas;
    this.period = period;
    this.left = PLOT_MARGIN.left;
    this.right = canvas.clientWidth - PLOT_MARGIN.right;
    this.top = PLOT_MARGIN.top;
    this.bottom = canvas.clientHeight - PLOT_MARGIN.bottom;
  }

  /** @param {number} moment */
  xOf(moment) {
    const { start, end } = this.period;
    const along = Math.min(Math.max((moment - start) / (end - start), 0), 1);
    return Math.round(this.left + along * (this.right - this.left));
  }

  /** @param {number} x */
  momentAt(x) {
    const { start, end } = this.period;
    return (
      start + Math.min(Math.max((x - this.left) / (this.right - this.left), 0), 1) * (end - start)
    );
  }

  /**
   * @param {TimelineData | undefined} data
   * @param {Band[]} bands
   * @param {number | undefined} pointed A moment.
   */
  paint(data, bands, pointed) {
    const pen = freshCanvas(this.canvas, this.canvas.clientWidth, this.canvas.clientHeight);
    pen.font = `11px ${themeValue("sans")}`;
    pen.textBaseline = "middle";
    if (data) this.paintSeries(pen, data);
    this.paintTimes(pen);
    if (bands.length) this.paintBands(pen, bands);
    if (pointed === undefined) return;
    pen.fillStyle = themeValue("text");
    pen.fillRect(this.xOf(pointed), this.top, 1, this.bottom - this.top);
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {TimelineData} data
   */
  paintSeries(pen, data) {
    const { series, profiled, startMs, endMs } = data;
    const sums = profiled.map((_, step) =>
      series.reduce((sum, { values }) => sum + values[step], 0),
    );
    const ceiling = roundCeiling(Math.max(...sums));
    /** @param {number} level */
    const yOf = (level) => Math.round(this.bottom - (level / ceiling) * (this.bottom - this.top));
    pen.textAlign = "right";
    for (const level of series.length ? [ceiling / 2, ceiling] : []) {
      pen.fillStyle = themeValue("line");
      pen.fillRect(this.left, yOf(level), this.right - this.left, 1);
      pen.fillStyle = themeValue("quiet");
      pen.fillText(levelText(data.type, level), this.left - 8, yOf(level), this.left - 12);
    }
    const colours = coloursOfSeries(data);
    for (const step of profiled.keys()) {
      const [left, right] = [step, step + 1].map((at) =>
        this.xOf(startMs + ((endMs - startMs) * at) / profiled.length),
      );
      let level = 0;
      for (const [i, { values }] of series.entries()) {
        pen.fillStyle = colours[i];
        pen.fillRect(left, yOf(level), right - left, yOf(level + values[step]) - yOf(level));
        level += values[step];
      }
    }
  }

  /** @param {CanvasRenderingContext2D} pen */
  paintTimes(pen) {
    const { start, end } = this.period;
    const shortest = ((end - start) * TICK_DISTANCE) / Math.max(this.right - this.left, 1);
    const length =
      TICK_LENGTHS.find((length) => length >= shortest) ?? Math.ceil(shortest / DAY) * DAY;
    /** @param {number} moment */
    const offsetAt = (moment) => new Date(moment).getTimezoneOffset() * MINUTE;
    pen.textAlign = "center";
    pen.fillStyle = themeValue("edge");
    pen.fillRect(this.left, this.bottom, this.right - this.left, 1);
    pen.fillStyle = themeValue("quiet");
    const first = Math.ceil((start - offsetAt(start)) / length) * length;
    for (let local = first; local + offsetAt(local) <= end; local += length) {
      const moment = local + offsetAt(local + offsetAt(local));
      const clock = formatClock(moment).slice(0, length < MINUTE ? 8 : 5);
      const x = this.xOf(moment);
      pen.fillRect(x, this.bottom, 1, 4);
      if (x < this.right - 12)
        pen.fillText(local % DAY ? clock : formatDay(moment), x, this.bottom + 12);
    }
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {Band[]} bands
   */
  paintBands(pen, bands) {
    const [top, height] = [this.top - 6, this.bottom - this.top + 6];
    const edges = bands.map(({ span }) => [this.xOf(span.start), this.xOf(span.end)]);
    pen.fillStyle = themeValue("card");
    pen.globalAlpha = 0.62;
    for (let x = this.left; x < this.right; x++)
      if (!edges.some(([left, right]) => x >= left && x < right)) pen.fillRect(x, top, 1, height);
    pen.globalAlpha = 1;
    pen.textAlign = "left";
    for (const [i, { colour, title }] of bands.entries()) {
      const [left, right] = edges[i];
      pen.strokeStyle = colour;
      pen.lineWidth = 2;
      pen.strokeRect(left + 1, top, Math.max(right - left - 2, 0), height);
      if (!title) continue;
      pen.fillStyle = colour;
      pen.fillRect(left, top, pen.measureText(title).width + 12, 16);
      pen.fillStyle = themeValue("card");
      pen.fillText(title, left + 6, top + 8);
    }
  }
}
