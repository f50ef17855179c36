// The entry. A file holds its profile; the agent's page asks for them.
import { startChrome } from "./chrome.js";
import { startFilePage } from "./file_page.js";
import { HistoryPage } from "./history_page.js";
import { followAddress } from "./state.js";

const heldProfile = document.getElementById("profile");
startChrome();
if (heldProfile) {
  for (const part of document.querySelectorAll("[data-for=history]"))
    part.setAttribute("hidden", "");
  startFilePage(JSON.parse(heldProfile.textContent ?? ""));
} else {
  new HistoryPage().start();
}
followAddress();
