// Small pieces of wording.

/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

/** The daemon's messages are clauses. @param {string} clause */
export const sentence = (clause) => capitalized(clause) + (/[.?!]$/.test(clause) ? "" : ".");

/** The learner says "demonstration" for what the page calls an example. @param {string} text */
export const inPageWords = (text) =>
  text.replace(/\b([Aa]) demonstration/g, "$1n example").replace(/\bdemonstration/g, "example");

/** @param {string} text */
export const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @param {number} seconds */
export const clock = (seconds) =>
  `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;

/** @param {import("./types.js").View} view */
export function fit({ demonstrations, fits: isVerified }) {
  const [fits, all] = [demonstrations.filter((it) => it.fits).length, demonstrations.length];
  if (all === 0) return { text: "No examples here to check it against", tone: "doubt" };
  const tone = !isVerified ? "bad" : fits < all ? "doubt" : "good";
  if (fits < all) return { text: `Fits ${fits} of ${counted(all, "example")}`, tone };
  const whole = ["the one example", "both examples"][all - 1] ?? `all ${all} examples`;
  return { text: `Fits ${whole}`, tone };
}
