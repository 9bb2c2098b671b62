// Building elements. A string always becomes a text node.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: Event) => unknown)>} Attributes */

/**
 * A function among the attributes listens to the event of its name.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false && value !== undefined)
      element.setAttribute(name, value === true ? "" : String(value));
  }
  element.append(...present(children.flat()));
  return element;
}

/** @param {Child[]} children */
function present(children) {
  return /** @type {(Node | string)[]} */ (children.filter(Boolean));
}

/**
 * It looks busy for as long as its `click` takes.
 * @param {Child | Child[]} label @param {(event: Event) => unknown} click @param {Attributes} attributes
 */
export function button(label, click, attributes = {}) {
  const element = h("button", { type: "button", ...attributes }, label);
  element.addEventListener("click", async (event) => {
    element.classList.add("busy");
    await click(event);
    element.classList.remove("busy");
  });
  return element;
}

/** @param {string} selector @param {ParentNode} within */
export function find(selector, within = document) {
  const element = within.querySelector(selector);
  if (!element) throw new Error(`the page has no ${selector}`);
  return /** @type {HTMLElement} */ (element);
}

/** For SVG that holds no user's text: the daemon's drawings, and the icons. @param {string} svg */
export function drawing(svg) {
  return document.createRange().createContextualFragment(svg);
}

/** @type {Map<string, unknown[]>} */
const builtFrom = new Map();

/**
 * Fills an element anew, if one of `inputs` has changed. So a button stays under the finger that is
 * pressing it, though the state arrives ten times a second.
 * @param {string} selector @param {unknown[]} inputs @param {() => Child[]} build
 */
export function region(selector, inputs, build) {
  const before = builtFrom.get(selector);
  if (before && inputs.every((input, index) => input === before[index])) return;
  builtFrom.set(selector, inputs);
  const element = find(selector);
  const focusable = () => [...element.querySelectorAll("button, a, summary")];
  const focused = focusable().findIndex((it) => it === document.activeElement);
  const wasOpen = [...element.querySelectorAll("details")].map((it) => it.open);
  element.replaceChildren(...present(build()));
  element.querySelectorAll("details").forEach((it, index) => (it.open = wasOpen[index] ?? false));
  /** @type {HTMLElement | undefined} */ (focusable()[focused])?.focus({ preventScroll: true });
}

const ICONS = {
  back: "m15 5-7 7 7 7",
  next: "m9 5 7 7-7 7",
  play: "M8 5v14l11-7z",
  check: "m5 13 4 4L19 7",
  remove: "M5 7h14M10 4h4M7 7l1 13h8l1-13",
  upload: "M12 16V4m-5 5 5-5 5 5M5 20h14",
  download: "M12 4v12m-5-5 5 5 5-5M5 20h14",
};

/** @param {keyof typeof ICONS} name */
export function icon(name) {
  return drawing(
    `<svg class="icon" viewBox="0 0 24 24" aria-hidden="true"><path d="${ICONS[name]}"/></svg>`,
  );
}

/**
 * It offers every file, since a phone greys out those whose kind it does not know.
 * @param {string} label @param {(file: File) => unknown} take
 */
export function fileButton(label, take) {
  const choose = () => {
    const input = h("input", { type: "file" });
    input.addEventListener("change", () => input.files?.[0] && take(input.files[0]));
    input.click();
  };
  return button([icon("upload"), label], choose, { class: "quiet" });
}
