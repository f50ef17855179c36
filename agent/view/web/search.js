// Which frames a search finds.
/** @import { Samples } from "./samples.js" */

/**
 * Names are full of brackets and stars, so the query is a regular expression only if no name holds
 * it as it stands. Case does not matter.
 * @param {Samples} samples
 * @param {string} query
 * @returns {Uint8Array | undefined} A mark for each frame.
 */
export function searchFrames({ frames }, query) {
  if (!query) return undefined;
  const text = query.toLowerCase();
  const marks = Uint8Array.from(frames, ({ name }) => Number(name.toLowerCase().includes(text)));
  if (marks.includes(1)) return marks;
  try {
    const pattern = new RegExp(query, "i");
    return Uint8Array.from(frames, ({ name }) => Number(pattern.test(name)));
  } catch {
    return marks;
  }
}
