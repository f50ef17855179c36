// The viewer as the agent serves it: turns the state into questions, and shows their answers.
/** @import { Query } from "./api.js" */
/** @import { NameList } from "./filter.js" */
/** @import { Span } from "./format.js" */
/** @import { ProfileData } from "./profile.js" */
/** @import { TimelineData } from "./timeline_drawing.js" */
import { apiAddress, ask, Latest } from "./api.js";
import { MAX_SERIES } from "./colours.js";
import { CompareControls, comparesLabels } from "./compare.js";
import { element, fillPicker, make, menu, picker } from "./dom.js";
import { LabelFilter } from "./filter.js";
import { formatSpan, SECOND } from "./format.js";
import { PeriodControls } from "./period.js";
import { Profile } from "./profile.js";
import { chosenBefore, comparedRanges, momentText, timelinePeriod } from "./ranges.js";
import { Samples } from "./samples.js";
import { remembered, state, update, watchState } from "./state.js";
import { Timeline } from "./timeline.js";
import { NOT_SPLIT, splitOptions, Views } from "./views.js";

/**
 * @typedef {{name: string, values: string[], defaultValue: string, startMs: number, endMs: number}} KeptType
 * @typedef {{host: string, nowMs: number, isKept: boolean, types: KeptType[]}} Overview
 */

const RETRY_DELAY = 2 * SECOND;
const TIMELINE_STEPS = 360;
/** The name for the agent, the title and the ending. */
const DOWNLOADS = [
  ["html", "This viewer", ".html"],
  ["pprof", "pprof", ".pb.gz"],
  ["svg", "Picture", ".svg"],
  ["speedscope", "speedscope", ".json"],
  ["folded", "Folded stacks", ".folded"],
];

/** @param {Span} span */
const spanQuery = (span) => ({ since: momentText(span.start), until: momentText(span.end) });

/** One service needs no row of its own. */
const currentSplit = () =>
  state.by ||
  (state.compare || /service_name\s*=\s*"/.test(state.match) ? NOT_SPLIT : "service_name");

/**
 * @param {Span} period
 * @returns {Query}
 */
function comparisonQuery(period) {
  if (!state.compare) return {};
  const { since, until } = spanQuery(comparedRanges(period).before);
  return {
    "before-since": since,
    "before-until": until,
    "before-match": state.rest ? "" : state.beforeMatch,
    "before-rest": state.rest,
    "after-match": state.afterMatch,
    basis: state.basis,
  };
}

export class HistoryPage {
  /** @type {Latest<Overview>} */
  overview = new Latest(() => this.takeOverview());
  /** @type {Latest<TimelineData>} */
  series = new Latest(() => this.render());
  /** @type {Latest<ProfileData>} */
  profile = new Latest(() => this.render());
  /** @type {Latest<NameList>} */
  labels = new Latest(() => this.render());
  /** @type {Query} What the labels on offer are taken from. */
  scope = {};
  retry = 0;
  /** @type {Samples | undefined} These stay in view while the next ones load. */
  shown;

  views = new Views();
  timeline = new Timeline();
  period = new PeriodControls(() => this.refresh());
  compare = new CompareControls((label) => this.listNames(label));
  filter = new LabelFilter((label) => this.listNames(label));
  profileOf = remembered((/** @type {ProfileData} */ data) => new Profile(data));
  samplesOf = remembered(
    (/** @type {Profile} */ profile, /** @type {string} */ by) =>
      new Samples(profile, "", () => true, by === NOT_SPLIT ? "" : by),
  );

  start() {
    picker("type").addEventListener("change", () =>
      update({ type: picker("type").value, value: "" }),
    );
    element("refresh").addEventListener("click", () => this.refresh());
    element("formats").addEventListener("click", () => {
      menu("download").open = false;
    });
    watchState(() => this.render());
    this.refresh();
  }

  refresh() {
    clearTimeout(this.retry);
    this.overview.expire();
    this.overview.request(apiAddress("types", {}));
    element("main").ariaBusy = "true";
  }

  takeOverview() {
    for (const part of [this.series, this.profile, this.labels]) part.expire();
    if (!this.overview.answer?.types.length)
      this.retry = setTimeout(() => this.refresh(), RETRY_DELAY);
    this.render();
  }

  /**
   * @param {string} label
   * @returns {Promise<NameList>}
   */
  listNames(label) {
    return ask(apiAddress("labels", { ...this.scope, label }));
  }

  render() {
    const { answer: overview, problem } = this.overview;
    const kept = overview?.types.find(({ name }) => name === state.type) ?? overview?.types[0];
    for (const id of ["history", "type", "period", "compare", "download"])
      element(id).hidden = !kept;
    if (overview) {
      element("place").textContent = overview.host;
      document.title = `${overview.host} · wick`;
    }
    if (overview && kept) {
      if (!this.compare.dropGuessForLabels()) this.renderType(overview, kept);
    } else if (problem) {
      this.views.tell("No history", problem);
    } else if (overview && !overview.isKept) {
      this.views.tell(
        "This agent keeps no history",
        "Its profiles go to a backend. Start it with --history to see them here too.",
      );
    } else if (overview) {
      this.views.tell(
        "Waiting for the first profile",
        "It comes when the agent's first window ends.",
      );
    }
    const parts = [this.overview, this.series, this.profile];
    element("main").ariaBusy = String(parts.some(({ isLoading }) => isLoading));
    element("by").ariaBusy = String(this.labels.isLoading);
  }

  /**
   * @param {Overview} overview
   * @param {KeptType} kept
   */
  renderType({ types, nowMs }, kept) {
    const value = kept.values.includes(state.value) ? state.value : kept.defaultValue;
    const period = timelinePeriod({ start: kept.startMs, end: kept.endMs }, nowMs);
    const by = currentSplit();
    this.scope = {
      type: kept.name,
      match: state.match,
      ...spanQuery(comparedRanges(period).after),
    };
    const query = {
      ...this.scope,
      value,
      by: by === NOT_SPLIT ? "" : by,
      ...comparisonQuery(period),
    };
    const steps = { steps: String(TIMELINE_STEPS), series: String(MAX_SERIES) };
    this.series.request(
      apiAddress("timeline", { ...this.scope, value, ...spanQuery(period), ...steps }),
    );
    this.profile.request(apiAddress("profile", query));
    if (!this.profile.isLoading) this.labels.request(apiAddress("labels", this.scope));

    fillPicker(
      "type",
      types.map(({ name }) => [name, name]),
      kept.name,
    );
    fillPicker(
      "value",
      kept.values.map((name) => [name, name]),
      value,
    );
    fillPicker(
      "by",
      splitOptions((this.labels.answer?.names ?? []).map(([name]) => name).sort(), by),
      by,
    );
    element("value").hidden = kept.values.length < 2;
    this.period.show(period, nowMs);
    this.compare.show(period, Boolean(this.series.answer?.type.isLevel));
    this.timeline.show(period, this.series.answer);
    this.showDownloads(query);
    if (!this.profile.isLoading) this.showProfile(kept, by);
    else if (this.shown) this.views.show(this.shown);
    else this.views.tell("", "Loading…");
  }

  /** @param {Query} query */
  showDownloads(query) {
    const links = DOWNLOADS.map(([format, title, ending]) =>
      make(
        "a",
        { class: "item", href: apiAddress("profile", { ...query, format }) },
        title,
        make("span", { class: "code quiet" }, ending),
      ),
    );
    element("formats").replaceChildren(...links);
  }

  /**
   * @param {KeptType} kept
   * @param {string} by
   */
  showProfile(kept, by) {
    this.shown = undefined;
    if (state.compare && !chosenBefore() && !comparesLabels()) {
      this.views.tell(
        "Choose what to compare",
        "Mark Before and drag its range on the timeline, or type labels for each side.",
      );
      return;
    }
    if (!this.profile.answer) {
      this.views.tell(
        state.compare ? "These cannot be compared" : "This cannot be shown",
        this.profile.problem,
      );
      return;
    }
    const samples = this.samplesOf(this.profileOf(this.profile.answer), by);
    const extent = `The history has ${kept.name} profiles of ${formatSpan({ start: kept.startMs, end: kept.endMs })}.`;
    const advice = state.match
      ? "None match the filter in this range."
      : "There are none in this range.";
    const { after, countAfter } = samples.total;
    this.timeline.sampleWeight = countAfter && after / countAfter;
    this.shown = samples.rows.length ? samples : undefined;
    if (this.shown) this.views.show(samples);
    else this.views.tell("No samples", [advice, ...samples.profile.notes, extent].join(" "));
  }
}
