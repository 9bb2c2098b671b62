// A skill's versions, and its downloads.

import { download } from "./actions.js";
import { button, find, h, icon, region } from "./dom.js";
import { store, update } from "./store.js";
import { counted } from "./words.js";

/** @import { Version } from "./types.js" */

const FORMATS = [
  ["Skill file", "skill", "skill.txt"],
  ["Python", "python", "py"],
  ["Behaviour tree", "behavior_tree", "xml"],
  ["Nav2 tree", "nav2", "nav2.xml"],
];

export function renderVersions() {
  const { skill } = store;
  region("#versions", [skill], () => {
    if (!skill?.view) return [];
    const downloads = FORMATS.map(([label, format, extension]) =>
      button([icon("download"), label], () => download(format, extension), { class: "small" }),
    );
    return [
      h("h3", {}, "Versions and downloads"),
      h("p", { class: "aside" }, "Another robot can load the skill file on its own page."),
      h("div", { class: "downloads" }, downloads),
      h(
        "details",
        {},
        h("summary", {}, counted(skill.versions.length, "version")),
        h("ul", { class: "list" }, skill.versions.map(item).reverse()),
      ),
    ];
  });
}

/** @param {Version} version */
function item({ number, time, is_edited, is_approved, examples }) {
  const when = new Date(1000 * time).toLocaleString([], {
    dateStyle: "medium",
    timeStyle: "short",
  });
  const how = is_edited
    ? "Edited or loaded"
    : `Learned from ${counted(examples.length, "example")}`;
  const show = () => {
    update({ version: number });
    find("#program").scrollIntoView({ block: "center" });
  };
  const label = [
    h("span", {}, h("strong", {}, `Version ${number}`), h("small", {}, `${how} · ${when}`)),
    is_approved && h("span", { class: "badge good" }, "Approved"),
    icon("next"),
  ];
  return h(
    "li",
    {},
    button(label, show, { "aria-current": number === store.skill?.shown && "true" }),
  );
}
