// Which skill is open, and keeping what is shown of the store up to date.

import { get, messageOf } from "./api.js";
import { find } from "./dom.js";
import { activeRun, liveState, onChange, store, update } from "./store.js";

/** What the latest load was for. */
let loaded = "";
/** The run that the page has turned to. */
let followed = "";
let isLoading = false;

export function startLoading() {
  // The secret is in a cookie by now, and need not stay in the address bar.
  history.replaceState(null, "", location.pathname + location.hash);
  addEventListener("hashchange", readAddress);
  onChange(followRun);
  onChange(load);
  readAddress();
}

/** @param {string} skill */
export const addressOf = (skill) => `#${new URLSearchParams({ skill })}`;

function readAddress() {
  const name = new URLSearchParams(location.hash.slice(1)).get("skill");
  update({ name, version: null, skill: null, failure: null, draft: null, pointed: null });
  for (const scroller of ["main", "#panel"]) find(scroller).scrollTop = 0;
}

/** The running line can only be lit in the version that runs. */
function followRun() {
  const run = activeRun();
  const key = run?.skill === store.name ? `${run.version} ${run.skill}` : "";
  if (key === followed) return;
  followed = key;
  update({ version: key && run ? run.version : null });
}

async function load() {
  const { name, version, skill: shown } = store;
  const state = liveState();
  // A daemon that has restarted counts its revisions anew.
  if (!state) loaded = "";
  const wanted = JSON.stringify([state?.revision, name, version]);
  const isMissing = name !== null && !store.skill && !store.failure;
  if (!state || isLoading || (wanted === loaded && !isMissing)) return;
  [loaded, isLoading] = [wanted, true];
  /** @type {Partial<typeof store>} */
  const changes = await Promise.all([
    get("skills"),
    name === null ? null : get("skill", { skill: name, version }),
  ]).then(
    ([skills, skill]) => ({ skills, skill, failure: null }),
    (error) => ({ failure: messageOf(error) }),
  );
  isLoading = false;
  // A late answer must not put an older version under the finger that is about to approve.
  const isOvertaken = name !== store.name || version !== store.version || shown !== store.skill;
  if (isOvertaken) loaded = "";
  update(isOvertaken ? {} : { ...changes, revision: state.revision });
}
