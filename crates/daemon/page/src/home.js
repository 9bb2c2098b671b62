// The first screen: the robot's skills, and starting a new one.

import * as actions from "./actions.js";
import { button, fileButton, find, h, icon, region } from "./dom.js";
import { addressOf } from "./loading.js";
import { isIdle, store } from "./store.js";
import { counted } from "./words.js";

/** @import { Summary } from "./types.js" */

const STEPS = [
  ["Show it.", "Drive the job a few times, in different places."],
  ["Read it.", "The robot writes down what it thinks you meant."],
  ["Try it.", "Approve it, run it, and take over if it goes wrong."],
];

const FIRST_JOBS = 4;

export function startHome() {
  const name = /** @type {HTMLInputElement} */ (find("#new-name"));
  find("#new-skill").addEventListener("submit", async (event) => {
    event.preventDefault();
    await actions.startSkill(name.value);
    name.value = "";
  });
  find("#load").append(fileButton("Load a skill from a file", actions.loadSkill));
}

export function renderHome() {
  const { skills } = store;
  region("#skills", [JSON.stringify(skills)], () =>
    skills?.length
      ? [h("h2", { class: "heading" }, "Skills"), h("ul", { class: "card list" }, skills.map(item))]
      : welcome(),
  );
  const jobs = store.frame?.room?.jobs ?? [];
  region("#ideas", [jobs.length, isIdle()], () => {
    const ideas = jobs.map(({ name, meaning }) =>
      h(
        "li",
        {},
        button([h("span", {}, meaning), icon("next")], () => actions.startJob(name), {
          disabled: !isIdle(),
        }),
      ),
    );
    if (ideas.length === 0) return [];
    const more = ideas.splice(FIRST_JOBS);
    return [
      h("h3", {}, "Or pick a job, and get a room for it"),
      h("ul", { class: "list" }, ideas),
      more.length > 0 &&
        h("details", {}, h("summary", {}, "More jobs"), h("ul", { class: "list" }, more)),
    ];
  });
}

function welcome() {
  const steps = STEPS.map(([title, text]) =>
    h("li", {}, h("p", {}, h("strong", {}, title), ` ${text}`)),
  );
  return [
    h("h2", { class: "heading" }, "Teach your robot by driving it"),
    h("ol", { class: "steps" }, steps),
  ];
}

/** @param {Summary} skill */
function item({ name, examples, latest, approved }) {
  const [tone, standing] =
    approved !== null
      ? ["good", "Ready to run"]
      : latest !== null
        ? ["doubt", "Not approved"]
        : ["", "Not learned"];
  return h(
    "li",
    {},
    h(
      "a",
      { href: addressOf(name) },
      h("span", {}, h("strong", {}, name), h("small", {}, counted(examples, "example"))),
      h("span", { class: `badge ${tone}` }, standing),
      icon("next"),
    ),
  );
}
