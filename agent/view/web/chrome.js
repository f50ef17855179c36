// What is the same on every page: light or dark, menus that close, and keys.
import { element, field, find, picker } from "./dom.js";
import { announceState, update } from "./state.js";
import { chooseView, toggleInverted, VIEW_NAMES } from "./views.js";

const THEME_KEY = "wick-theme";

function storedTheme() {
  try {
    return localStorage.getItem(THEME_KEY);
  } catch {
    return null; // The browser keeps nothing for this page.
  }
}

function startTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const systemTheme = () => (system.matches ? "dark" : "light");
  /** @param {string} theme */
  const apply = (theme) => {
    document.documentElement.dataset.theme = theme;
    announceState();
  };
  apply(storedTheme() ?? systemTheme());
  system.addEventListener("change", () => apply(storedTheme() ?? systemTheme()));
  element("theme").addEventListener("click", () => {
    const theme = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
    apply(theme);
    if (theme === systemTheme()) localStorage.removeItem(THEME_KEY);
    else localStorage.setItem(THEME_KEY, theme);
  });
}

function startMenus() {
  for (const opened of document.querySelectorAll("details")) {
    /** @param {Event} event */
    const closeIfOutside = (event) => {
      if (!event.composedPath().includes(opened)) opened.open = false;
    };
    addEventListener("pointerdown", closeIfOutside);
    addEventListener("focusin", closeIfOutside);
    opened.addEventListener("keydown", ({ key }) => {
      if (key !== "Escape") return;
      opened.open = false;
      opened.querySelector("summary")?.focus();
    });
  }
}

function startKeys() {
  const help = find("keys", HTMLDialogElement);
  const actions = new Map([
    ["/", () => field("search").focus()],
    ["f", () => field("match").focus()],
    ["i", toggleInverted],
    ["r", () => element("refresh").click()],
    ["?", () => help.showModal()],
  ]);
  for (const [i, view] of VIEW_NAMES.entries()) actions.set(String(i + 1), () => chooseView(view));
  addEventListener("keydown", (event) => {
    const isTyping =
      event.target instanceof HTMLInputElement || event.target instanceof HTMLSelectElement;
    const action = actions.get(event.key);
    if (!action || isTyping || help.open || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  });
  element("help").addEventListener("click", () => help.showModal());
}

export function startChrome() {
  startTheme();
  startMenus();
  startKeys();
  picker("value").addEventListener("change", () => update({ value: picker("value").value }));
}
