// The selector's field, and the menu of labels that writes into it.
import { element, field, make, makeButton, menu, onSubmit } from "./dom.js";
import { formatShare } from "./format.js";
import { condition, toggleCondition, withIdNamed } from "./selector.js";
import { remembered, state, update, watchState } from "./state.js";

const MAX_VALUES_SHOWN = 200;

/**
 * @typedef {{names: [text: string, share: number][], isCut: boolean}} NameList
 * @typedef {(label: string) => Promise<NameList>} NameSource A label's values; for "", the labels.
 */

/**
 * Applies a field when it is submitted, left or cleared, and keeps it in step with the address.
 * @param {string} id
 * @param {"match" | "beforeMatch" | "afterMatch"} key
 * @param {string} form
 */
export function bindSelector(id, key, form) {
  const apply = () => {
    const selector = withIdNamed(field(id).value.trim());
    if (selector !== state[key]) update({ [key]: selector });
  };
  onSubmit(form, apply);
  field(id).addEventListener("change", apply);
  field(id).addEventListener("input", () => field(id).value || apply());
  const fill = remembered((/** @type {string} */ text) => {
    field(id).value = text;
  });
  watchState(() => fill(state[key]));
}

export class LabelFilter {
  label = "";
  /** @type {NameList} */
  values = { names: [], isCut: false };

  /** @param {NameSource} list */
  constructor(list) {
    this.list = list;
    bindSelector("match", "match", "filter");
    menu("labels").addEventListener(
      "toggle",
      () => menu("labels").open && this.attempt(this.open()),
    );
    field("label-search").addEventListener("input", () => this.showValues());
    field("label-search").addEventListener("keydown", (event) => {
      if (event.key !== "Enter") return;
      event.preventDefault();
      element("label-values").querySelector("button")?.click();
    });
    // With two fields and no button, a form is not submitted by the Enter key.
    element("filter").append(make("button", { type: "submit", hidden: "" }));
  }

  /** @param {Promise<void>} work */
  attempt(work) {
    work.catch((/** @type {Error} */ error) => this.say(error.message));
  }

  /** @param {string} text */
  say(text) {
    element("label-values").replaceChildren(make("p", { class: "quiet" }, text));
  }

  async open() {
    const labels = (await this.list("")).names.map(([name]) => name).sort();
    const buttons = labels.map((name) =>
      makeButton({ class: "item code", value: name }, () => this.attempt(this.choose(name)), name),
    );
    element("label-names").replaceChildren(...buttons);
    const first = [this.label, "service_name", labels[0]].find((name) => labels.includes(name));
    if (first) await this.choose(first);
    else this.say("These samples have no labels.");
  }

  /** @param {string} label */
  async choose(label) {
    this.label = label;
    for (const button of element("label-names").querySelectorAll("button"))
      button.ariaPressed = String(button.value === label);
    field("label-search").value = "";
    const values = await this.list(label);
    if (this.label !== label) return;
    this.values = values;
    this.showValues();
  }

  /**
   * @param {string} value
   * @param {string} share
   */
  choice(value, share) {
    /** @param {"=" | "!="} operator */
    const apply = (operator) => () => {
      menu("labels").open = false;
      field("match").focus();
      update({ match: toggleCondition(state.match, condition(this.label, operator, value)) });
    };
    const name = make("span", { class: "code clipped" }, value || "(none)");
    return make(
      "div",
      { class: "choice" },
      makeButton(
        { class: "item", title: value },
        apply("="),
        name,
        make("span", { class: "quiet" }, share),
      ),
      makeButton(
        { class: "item", title: "Leave out", "aria-label": `Leave out ${value}` },
        apply("!="),
        "≠",
      ),
    );
  }

  showValues() {
    const typed = field("label-search").value;
    const found = this.values.names.filter(([value]) =>
      value.toLowerCase().includes(typed.toLowerCase()),
    );
    const rows = found
      .slice(0, MAX_VALUES_SHOWN)
      .map(([value, share]) => this.choice(value, formatShare(share)));
    if (typed && !found.some(([value]) => value === typed))
      rows.push(this.choice(typed, "as typed"));
    const isCut = this.values.isCut || found.length > MAX_VALUES_SHOWN;
    const more = isCut
      ? [make("p", { class: "quiet" }, "There are more. Type any value above.")]
      : [];
    element("label-values").replaceChildren(...rows, ...more);
  }
}
