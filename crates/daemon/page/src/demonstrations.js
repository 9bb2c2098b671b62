// The examples: each drive from above, to replay or remove.

import { remove, uploadBag } from "./actions.js";
import { button, drawing, fileButton, find, h, icon, region } from "./dom.js";
import { shownView, store } from "./store.js";
import { clock } from "./words.js";

/** @import { DriveMap, Entry, Replay } from "./types.js" */

const REPLAY_SPEED = 2;

export function renderDemonstrations() {
  const [{ skill, isUploading }, view] = [store, shownView()];
  region("#demonstrations", [skill, view, isUploading], () => {
    if (!skill) return [];
    const cards = skill.demonstrations.map((entry, index) =>
      card(entry, index + 1, view?.demonstrations[index]),
    );
    const upload = isUploading
      ? h("progress", { "aria-label": "Uploading" })
      : fileButton("Upload a recording", uploadBag);
    return [
      h("div", { class: "row" }, h("h3", {}, "Examples"), upload),
      cards.length
        ? h("ul", { class: "examples" }, cards)
        : h("p", { class: "empty" }, "Each drive that you record appears here."),
    ];
  });
}

/** @param {Entry} entry @param {number} number @param {Replay | undefined} replay */
function card({ id, seconds, is_correction, map: bare }, number, replay) {
  const map = replay?.map ?? bare;
  const name = `${is_correction ? "Correction" : "Example"} ${number}`;
  /** @type {HTMLElement} */
  const item = h(
    "li",
    {},
    map && drawing(map.svg),
    replay && !replay.fits && h("span", { class: "badge bad" }, "Does not fit"),
    h(
      "div",
      { class: "row" },
      h("p", {}, name, h("small", {}, clock(seconds))),
      map &&
        button(icon("play"), () => play(item, map), {
          class: "round",
          "aria-label": `Replay ${name}`,
        }),
      button(icon("remove"), () => remove(id), { class: "round", "aria-label": `Remove ${name}` }),
    ),
    replay?.remarks.map((remark) => h("p", { class: "aside" }, remark)),
  );
  return item;
}

/** Moves the arrow along the drive, on the page alone. @param {HTMLElement} item @param {DriveMap} map */
function play(item, { track }) {
  const seconds = track.at(-1)?.[0];
  if (!seconds) return;
  let heading = 0;
  const keyframes = track.map(([time, x, y, degrees]) => {
    // The short way round.
    heading += degrees - heading - 360 * Math.round((degrees - heading) / 360);
    return {
      offset: time / seconds,
      transform: `translate(${x}px, ${y}px) rotate(${heading}deg) scale(1.6)`,
    };
  });
  find(".robot", item).animate(keyframes, (1000 * seconds) / REPLAY_SPEED);
}
