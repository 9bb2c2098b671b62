// One short message at a time, above the controls.

import { messageOf } from "./api.js";
import { button, find, h } from "./dom.js";
import { sentence } from "./words.js";

let timer = 0;

/** @param {string} text @param {{isError?: boolean, undo?: () => unknown}} options */
export function toast(text, { isError = false, undo } = {}) {
  const holder = find("#toast");
  const close = () => holder.replaceChildren();
  clearTimeout(timer);
  // Long enough to read, and to reach for Undo.
  timer = setTimeout(close, (undo || isError ? 10_000 : 2500) + 50 * text.length);
  if (holder.querySelector("p")?.textContent === text && !undo) return;
  const undoAndClose = () => {
    close();
    undo?.();
  };
  holder.replaceChildren(
    h(
      "div",
      { class: isError && "bad" },
      h("p", {}, text),
      undo && button("Undo", undoAndClose),
      button("×", close, { "aria-label": "Dismiss" }),
    ),
  );
}

/**
 * Makes a handler that shows its failure, and that a double tap does not start twice.
 * @template {unknown[]} Arguments
 * @param {(...values: Arguments) => Promise<unknown>} work
 */
export function action(work) {
  let isBusy = false;
  return async (/** @type {Arguments} */ ...values) => {
    if (isBusy) return;
    isBusy = true;
    try {
      await work(...values);
    } catch (error) {
      toast(sentence(messageOf(error)), { isError: true });
    } finally {
      isBusy = false;
    }
  };
}
