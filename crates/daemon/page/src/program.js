// What was learned, in sentences beside its text, and the conditions that it tests.

import { approve } from "./actions.js";
import { button, drawing, find, h, icon, region } from "./dom.js";
import { editName, editNumber, editText } from "./editor.js";
import { liveState, runningLine, shownVersion, shownView, store, update } from "./store.js";
import { capitalized, fit } from "./words.js";

/** @import { Condition, Crop, Line, Phrase, Thing, Version, View } from "./types.js" */

export function renderProgram() {
  const [view, version] = [shownView(), shownVersion()];
  region("#program", [view, version], () => (view && version ? program(view, version) : []));
  region("#conditions", [view], () =>
    view && view.conditions.length + view.things.length > 0
      ? [
          h("h3", {}, "What it looks for"),
          ...view.things.map(thing),
          ...view.conditions.map((it, index) => condition(view, it, index)),
        ]
      : [],
  );
  light(view);
}

/** @param {View} view @param {Version} version */
function program(view, version) {
  const { text, tone } = fit(view);
  const [fits, of] = version.held_out ?? [0, 0];
  const trust = `Learned again with each example left out in turn, it got the missing one right ${fits} of ${of} times.`;
  const title =
    version.number === store.skill?.versions.at(-1)?.number
      ? "What it will do"
      : `Version ${version.number}`;
  return [
    h("div", { class: "row" }, h("h3", {}, title), h("span", { class: `badge ${tone}` }, text)),
    h("ol", { class: "lines" }, view.lines.map(line)),
    !store.draft && of > 0 && h("p", { class: "aside" }, trust),
    !store.draft &&
      h(
        "div",
        { class: "row" },
        approval(view, version),
        button("Edit as text", editText, { class: "quiet" }),
      ),
  ];
}

/** @param {View} view @param {Version} version */
function approval(view, { number, is_approved, is_verified, is_edited }) {
  if (is_approved) return h("p", { class: "good approved" }, icon("check"), "Approved");
  // One that came from another robot has no examples here to fit.
  const isBrought = is_edited && !view.unverified && view.demonstrations.length === 0;
  return is_verified || isBrought
    ? button([icon("check"), "Approve"], () => approve(number, "approve"), { class: "primary" })
    : button("Approve anyway", () => approve(number, "approve_unverified"));
}

/** @param {Line} line @param {number} index */
function line({ depth, text, sentence }, index) {
  const point = () => update({ pointed: index });
  // A finger leaves as soon as it has tapped, and the line should stay lit.
  const leave = (/** @type {Event} */ event) =>
    /** @type {PointerEvent} */ (event).pointerType !== "touch" && update({ pointed: null });
  const body = h(
    "div",
    {},
    h("p", {}, phrases(sentence, index)),
    h("code", {}, text),
    h("p", { class: "reading" }),
  );
  body.style.setProperty("--depth", String(depth));
  return h(
    "li",
    {
      tabindex: 0,
      pointerenter: point,
      pointerleave: leave,
      focusin: point,
      focusout: () => update({ pointed: null }),
    },
    h("span", { class: "number", "aria-hidden": "true" }, String(index + 1)),
    body,
  );
}

/** @param {Phrase[]} sentence @param {number | null} line */
const phrases = (sentence, line) =>
  sentence.map(({ text, number }) =>
    number
      ? button(text, () => editNumber(line, number), {
          class: "adjustable",
          title: "Change this number",
        })
      : text,
  );

/** @param {View} view @param {Condition} condition @param {number} index */
function condition(view, { name, sentence }, index) {
  const plots = view.demonstrations.map((replay, number) =>
    h("figure", {}, h("figcaption", {}, `Example ${number + 1}`), drawing(replay.plots[index])),
  );
  return h(
    "div",
    { class: "condition" },
    renamable(name, { type: "rename", condition: index }),
    h("p", {}, "True when ", phrases(sentence, null), "."),
    plots.length > 0 &&
      h(
        "details",
        {},
        h("summary", {}, "In each example"),
        h(
          "p",
          { class: "aside" },
          "The solid curve is what was measured, and the dashed one the limit.",
        ),
        h("div", { class: "plots" }, plots),
      ),
  );
}

/** @param {Thing} thing @param {number} index */
function thing({ name, seen, rivals }, index) {
  const strip = (/** @type {Crop[]} */ crops) =>
    h(
      "div",
      { class: "crops" },
      crops.map(({ svg, percent }) =>
        h("figure", {}, drawing(svg), h("figcaption", {}, `${percent}%`)),
      ),
    );
  return h(
    "div",
    { class: "condition" },
    renamable(name, { type: "rename_thing", thing: index }),
    seen.length > 0
      ? strip(seen)
      : h("p", { class: "aside" }, "No example here has a picture of it."),
    rivals.length > 0 &&
      h("details", {}, h("summary", {}, "Most like it, but not taken for it"), strip(rivals)),
  );
}

/** @param {string} name @param {object} edit */
function renamable(name, edit) {
  const attributes = { class: "quiet small", "aria-label": `Rename ${name}` };
  return h(
    "div",
    { class: "row" },
    h("strong", {}, name),
    button("Rename", () => editName(name, edit), attributes),
  );
}

/** Marks the pointed and the running line, here and in the examples' maps. @param {View | undefined} view */
function light(view) {
  const [running, { pointed }] = [runningLine(), store];
  document.querySelectorAll(".lines > li").forEach((item, index) => {
    item.classList.toggle("pointed", index === pointed);
    item.ariaCurrent = index === running ? "step" : null;
    const text = index === running ? reading() : "";
    if (find(".reading", item).textContent !== text) find(".reading", item).textContent = text;
  });
  const last = pointed === null ? -1 : (view?.lines[pointed]?.last ?? -1);
  find("#demonstrations").classList.toggle("pointing", last >= 0);
  for (const motion of document.querySelectorAll(".map .motion")) {
    const line = Number(motion.getAttribute("class")?.match(/line-(\d+)/)?.[1]);
    motion.classList.toggle("lit", line >= (pointed ?? 0) && line <= last);
  }
}

function reading() {
  const { name, number, limit, unit } = liveState()?.reading ?? {};
  if (number === undefined || limit === undefined) return "";
  const shown = (/** @type {number} */ value) =>
    unit === "m" ? `${value.toFixed(2)} m` : `${value.toFixed(0)}${unit === "deg" ? "°" : unit}`;
  return name === "turned" || name === "driven"
    ? `${capitalized(name)} ${shown(Math.max(0, number))} of ${shown(limit)}`
    : `${name}: ${shown(number)} now`;
}
