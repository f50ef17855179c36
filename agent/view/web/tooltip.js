import { element } from "./dom.js";

const POINTER_GAP = 14;

/**
 * @param {MouseEvent} pointer
 * @param {Node[]} content
 */
export function showTooltip({ clientX, clientY }, content) {
  const tooltip = element("tooltip");
  tooltip.replaceChildren(...content);
  tooltip.hidden = false;
  tooltip.style.left = "0";
  const { offsetWidth: width, offsetHeight: height } = tooltip;
  const fitsBelow = clientY + POINTER_GAP + height < innerHeight;
  tooltip.style.left = `${Math.max(Math.min(clientX + POINTER_GAP, innerWidth - width - 8), 0)}px`;
  tooltip.style.top = `${Math.max(fitsBelow ? clientY + POINTER_GAP : clientY - POINTER_GAP - height, 0)}px`;
}

export function hideTooltip() {
  element("tooltip").hidden = true;
}
