// An open skill: its name, what to do next, and the learner's doubts.

import { learn } from "./actions.js";
import { button, h, icon, region } from "./dom.js";
import { ENOUGH_EXAMPLES, approvedVersion, liveState, shownVersion, store } from "./store.js";
import { counted, inPageWords, sentence } from "./words.js";

/** @import { Learning } from "./types.js" */

export function renderSkill() {
  const { name, skill, failure } = store;
  region("#title", [name, Boolean(approvedVersion())], () => [
    h("a", { href: "#", class: "round", "aria-label": "All skills" }, icon("back")),
    h("h2", { class: "heading" }, name),
    approvedVersion() && h("span", { class: "badge good" }, "Ready to run"),
  ]);
  const state = liveState();
  const learning = state?.learning.find((it) => it.skill === name);
  const job = store.frame?.room?.jobs.find((it) => it.name === name)?.meaning;
  // Learning ends a moment before its result is loaded.
  const isBehind = skill && state && !learning && state.revision !== store.revision;
  if (!isBehind)
    region("#coach", [skill, failure, job, JSON.stringify(learning)], () => coach(learning, job));
  const version = shownVersion();
  region("#doubts", [version, Boolean(store.draft)], () =>
    !version || store.draft
      ? []
      : [
          ...list("What it is unsure of", [...version.warnings, ...version.set_aside]),
          ...list("What to show it next", version.show_next),
        ],
  );
}

/** @param {Learning | undefined} learning @param {string | undefined} job What the playground's room is for. */
function coach(learning, job) {
  const { skill, failure } = store;
  if (failure) return note("This skill cannot be shown", sentence(failure), "bad");
  if (!skill) return [h("h3", {}, "Opening…"), h("progress", { "aria-label": "Opening" })];
  const count = skill.demonstrations.length;
  const again = button("Learn again", learn, { class: "small" });
  if (learning?.error && count > 0)
    return [
      ...note("Nothing could be learned", sentence(inPageWords(learning.error)), "bad"),
      again,
    ];
  if (learning && !learning.error) {
    const time = learning.seconds > 1 && h("small", {}, ` ${learning.seconds} s`);
    return [
      h("h3", {}, `Learning from ${counted(count, "example")}…`, time),
      h("progress", { "aria-label": "Learning" }),
    ];
  }
  if (count === 0 && !skill.view) {
    const how = "Press Record, drive the job from start to finish, and press Done.";
    return note("Show it how", job ? `${job} ${how}` : how);
  }
  const learnedFrom = skill.versions.at(-1)?.examples ?? [];
  if (skill.demonstrations.some(({ id }) => !learnedFrom.includes(id)))
    return [...note("Not learned yet", "It has examples that it has not learned from."), again];
  if (count === 0 || count >= ENOUGH_EXAMPLES || approvedVersion()) return [];
  const why = "Start somewhere else each time, so that it can tell what matters.";
  const title = `Show it ${counted(ENOUGH_EXAMPLES - count, "more time")}`;
  return note(title, job ? `${job} ${why}` : why);
}

/** @param {string} title @param {string} text @param {string} [tone] */
const note = (title, text, tone) => [h("h3", { class: tone }, title), h("p", {}, text)];

/** The learner quotes a line between backticks. @param {string} text */
const withCode = (text) => text.split("`").map((part, at) => (at % 2 ? h("code", {}, part) : part));

/** @param {string} title @param {string[]} items */
const list = (title, items) =>
  items.length
    ? [
        h("h3", {}, title),
        h(
          "ul",
          {},
          items.map((item) => h("li", {}, withCode(sentence(inPageWords(item))))),
        ),
      ]
    : [];
