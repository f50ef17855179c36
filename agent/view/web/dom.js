// Building the page. Text from outside only ever becomes a text node or an attribute's value.

/** @typedef {Node | string} Content */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} attributes
 * @param {Content[]} children
 */
export function make(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/**
 * @param {Record<string, string>} attributes
 * @param {() => void} act
 * @param {Content[]} children
 */
export function makeButton(attributes, act, ...children) {
  const button = make("button", { type: "button", ...attributes }, ...children);
  button.addEventListener("click", act);
  return button;
}

/** @param {string} colour */
export function makeSwatch(colour) {
  const swatch = make("i", { class: "swatch" });
  swatch.style.background = colour;
  return swatch;
}

/**
 * @template {HTMLElement} Kind
 * @param {string} id
 * @param {new () => Kind} kind
 */
export function find(id, kind) {
  const found = document.getElementById(id);
  if (!(found instanceof kind)) throw new Error(`the page has no ${id}`);
  return found;
}

/** @param {string} id */
export const element = (id) => find(id, HTMLElement);
/** @param {string} id */
export const field = (id) => find(id, HTMLInputElement);
/** @param {string} id */
export const picker = (id) => find(id, HTMLSelectElement);
/** @param {string} id */
export const menu = (id) => find(id, HTMLDetailsElement);

/**
 * @param {string} id
 * @param {[value: string, text: string][]} options
 * @param {string} chosen
 */
export function fillPicker(id, options, chosen) {
  const present = [...picker(id).options].map(({ value, text }) => [value, text]);
  // Replacing the options would close a list that someone has open.
  if (JSON.stringify(present) !== JSON.stringify(options))
    picker(id).replaceChildren(...options.map(([value, text]) => make("option", { value }, text)));
  picker(id).value = chosen;
}

/**
 * @param {string} id
 * @param {() => void} act
 */
export function onSubmit(id, act) {
  element(id).addEventListener("submit", (event) => {
    event.preventDefault();
    act();
  });
}

/**
 * Sizes a canvas for the screen, and clears it. Drawing is then in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
export function freshCanvas(canvas, width, height) {
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const pen = canvas.getContext("2d");
  if (!pen) throw new Error("this browser cannot draw on a canvas");
  pen.scale(devicePixelRatio, devicePixelRatio);
  return pen;
}

/** @param {string} name Of a property in theme.css, without the dashes. */
export function themeValue(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}
