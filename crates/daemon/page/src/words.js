// Small pieces of wording.

/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

/** The daemon's messages are clauses. @param {string} clause */
export const sentence = (clause) => capitalized(clause) + (/[.?!]$/.test(clause) ? "" : ".");

/** @param {string} text */
export const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @param {number} seconds */
export const clock = (seconds) =>
  `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;

/** @param {import("./types.js").View} view */
export function fit({ demonstrations }) {
  const [fits, all] = [demonstrations.filter((it) => it.fits).length, demonstrations.length];
  if (all === 0) return { text: "No examples here to check it against", tone: "doubt" };
  if (fits < all) return { text: `Fits ${fits} of ${counted(all, "example")}`, tone: "bad" };
  return { text: all === 1 ? "Fits the one example" : `Fits all ${all} examples`, tone: "good" };
}
