// Changing a number, a name or the text, and seeing at once whether the examples still fit.
//
// It is no modal dialog, because Stop must stay within reach.

import { command, get, messageOf, post } from "./api.js";
import { button, find, h } from "./dom.js";
import { shownView, store, update } from "./store.js";
import { action, toast } from "./toast.js";
import { fit, sentence } from "./words.js";

/** @import { Adjustable } from "./types.js" */

/** @type {Record<string, [step: number, name: string]>} */
const UNITS = {
  m: [0.05, "Metres"],
  "°": [5, "Degrees"],
  s: [0.5, "Seconds"],
  "%": [5, "Percent"],
};
const TYPING_MS = 150;

/** What the edit in hand was begun on. */
let editing = "";
/** Counts the previews, so that only the answer to the latest is shown. */
let asked = 0;
let timer = 0;

const subject = () => JSON.stringify([store.name, store.version]);

export function renderEditor() {
  if (editing && editing !== subject()) close();
}

/** @param {number | null} line @param {Adjustable} number */
export function editNumber(line, { quantity, value, unit }) {
  const [step, name] = UNITS[unit] ?? [1, "Times"];
  const field = h("input", { value, inputmode: "decimal", autocomplete: "off" });
  const typed = () => (field.value.trim() ? Number(field.value.replace(",", ".")) : NaN);
  const nudge = (/** @type {number} */ sign) => () => {
    field.value = String(Math.max(0, Number(((typed() || 0) + sign * step).toFixed(3))));
    field.dispatchEvent(new Event("input"));
  };
  const beside = [
    button("−", nudge(-1), { "aria-label": "Less" }),
    button("+", nudge(1), { "aria-label": "More" }),
  ];
  open(name, field, beside, () => {
    if (!Number.isFinite(typed())) throw new Error("type a number");
    return { edit: { type: "number", line, quantity, value: typed() } };
  });
}

/** @param {string} name @param {object} edit Which condition or thing has that name. */
export function editName(name, edit) {
  const field = h("input", { value: name, autocomplete: "off" });
  open("Name", field, [], () => ({ edit: { ...edit, name: field.value } }));
}

export function editText() {
  const field = h(
    "textarea",
    { rows: 10, spellcheck: "false", autocapitalize: "off", wrap: "off" },
    shownView()?.file,
  );
  open("The skill as text", field, [], () => ({ text: field.value }));
}

/**
 * An edit starts from what is on show, so that several can be saved as one version.
 * @param {string} label
 * @param {HTMLInputElement | HTMLTextAreaElement} field
 * @param {HTMLElement[]} beside
 * @param {() => object} change The fields of the preview's request.
 */
function open(label, field, beside, change) {
  const [form, text] = [find("#editor"), shownView()?.file];
  const verdict = h("p", { role: "status" });
  const save = h("button", { class: "primary", disabled: !store.draft }, "Save");
  const preview = async () => {
    const mine = asked;
    try {
      const draft = await post("preview", { skill: store.name, text, ...change() });
      if (mine !== asked) return;
      update({ draft });
      const { text: words, tone } = fit(draft);
      [verdict.textContent, verdict.className, save.disabled] = [words, tone, false];
    } catch (error) {
      if (mine === asked)
        [verdict.textContent, verdict.className] = [sentence(messageOf(error)), "bad"];
    }
  };
  field.id = "edited";
  field.addEventListener("input", () => {
    forgetPreview();
    save.disabled = true;
    timer = setTimeout(preview, TYPING_MS);
  });
  form.onsubmit = (event) => {
    event.preventDefault();
    if (!save.disabled) saveDraft();
  };
  forgetPreview();
  editing = subject();
  form.replaceChildren(
    h("label", { for: field.id }, label),
    h("div", { class: "row" }, field, beside),
    h("div", { class: "row" }, verdict, button("Cancel", close, { class: "quiet" }), save),
  );
  form.hidden = false;
  // On a phone the keyboard would cover the buttons that nudge a number.
  if (!beside.length || !matchMedia("(pointer: coarse)").matches)
    field.focus({ preventScroll: true });
}

const saveDraft = action(async () => {
  const { name } = store;
  const { version } = await command("add_version", { skill: name, text: store.draft?.file });
  // The draft stays on show until then, so that nobody approves the old version in its place.
  const skill = await get("skill", { skill: name });
  if (name === store.name) update({ skill, version: null });
  close();
  toast(`Saved as version ${version}.`);
});

function forgetPreview() {
  clearTimeout(timer);
  asked += 1;
}

function close() {
  forgetPreview();
  editing = "";
  find("#editor").hidden = true;
  update({ draft: null });
}
