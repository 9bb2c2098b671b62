// All that the page knows, and telling its parts when that changes.

/** @import { Frame, Skill, Summary, View } from "./types.js" */

/** From fewer, a habit of one place is easily taken for the job. */
export const ENOUGH_EXAMPLES = 3;

export const store = {
  /** The newest frame, which stays on show while the link is down. @type {Frame | null} */
  frame: null,
  /** @type {"connecting" | "live" | "lost" | "locked"} */
  link: "connecting",
  /** @type {Summary[] | null} */
  skills: null,
  /** The open skill's name. @type {string | null} */
  name: null,
  /** The version that was asked for; none means the newest. @type {number | null} */
  version: null,
  /** @type {Skill | null} */
  skill: null,
  /** The store's revision that `skills` and `skill` are from. */
  revision: "",
  /** Why the open skill cannot be shown. @type {string | null} */
  failure: null,
  /** The skill as it would be with the edit in hand. @type {View | null} */
  draft: null,
  /** The line that is pointed at. @type {number | null} */
  pointed: null,
  isUploading: false,
};

/** @type {(() => void)[]} */
const listeners = [];

/** @param {() => void} listener */
export function onChange(listener) {
  listeners.push(listener);
}

/** @param {Partial<typeof store>} changes */
export function update(changes) {
  Object.assign(store, changes);
  listeners.forEach((listener) => listener());
}

/** The robot's state, unless it is out of date. */
export const liveState = () => (store.link === "live" ? store.frame?.state : undefined);

export function activeRun() {
  const run = liveState()?.run;
  return run?.state === "running" || run?.state === "blocked" ? run : undefined;
}

/** Nothing is being recorded or run. */
export function isIdle() {
  const state = liveState();
  return Boolean(state && !state.recording && !state.correction && !activeRun());
}

export const shownView = () => store.draft ?? store.skill?.view ?? undefined;

export const shownVersion = () =>
  store.skill?.versions.find((it) => it.number === store.skill?.shown);

export const approvedVersion = () => store.skill?.versions.find((it) => it.is_approved);

/** The skill has been shown often enough, fits, and has no approved version. */
export const awaitsApproval = () =>
  Boolean(
    !approvedVersion() &&
    shownVersion()?.is_verified &&
    (store.skill?.demonstrations.length ?? 0) >= ENOUGH_EXAMPLES,
  );

/** The running line's index, if the version on show is the one that runs. */
export function runningLine() {
  const run = activeRun();
  return run && run.skill === store.name && run.version === store.skill?.shown ? run.line : null;
}
