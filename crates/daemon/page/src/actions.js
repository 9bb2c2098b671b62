// What the buttons do.

import { command, request } from "./api.js";
import { find, h } from "./dom.js";
import { send } from "./link.js";
import { addressOf } from "./loading.js";
import { store, update } from "./store.js";
import { action, toast } from "./toast.js";
import { counted, inPageWords, sentence } from "./words.js";

/** @import { Kept } from "./types.js" */

const MAX_SKILL_BYTES = 1 << 20;

/** @param {string} name */
async function open(name) {
  location.hash = addressOf((await command("name", { skill: name })).skill);
}

export const startSkill = action(open);

/** In the playground, a skill that has a job's name gets that job's rooms. */
const freshRoom = () => {
  const job = store.frame?.room?.jobs.find((it) => it.name === store.name)?.name;
  return command("new_room", { job });
};

export const newRoom = action(freshRoom);

export const startJob = action(async (/** @type {string} */ job) => {
  await command("new_room", { job });
  await open(job);
});

export const record = action(async () => {
  await command("begin", { skill: store.name });
  find("main").scrollTo({ top: 0 });
});

/** @param {Kept} kept @param {string} more */
function announce({ ids, warnings }, more = "") {
  const kept = ids.length === 1 ? "Example kept." : `${counted(ids.length, "example")} kept.`;
  toast([kept, ...warnings.map(inPageWords).map(sentence), more].join(" ").trim());
  update({ version: null });
}

/** @param {string} type */
const keep = (type) =>
  action(async () => {
    const kept = await command(type);
    if (store.frame?.room) await freshRoom();
    announce(kept, store.frame?.room ? "Here is a new room." : "");
  });

export const keepRecording = keep("end");
export const keepCorrection = keep("keep_correction");
export const discardRecording = action(() => command("discard"));
export const discardCorrection = action(() => command("discard_correction"));
export const letPersonDrive = action(() => command("show"));
export const learn = action(() => command("learn", { skill: store.name }));

export const remove = action(async (/** @type {number} */ id) => {
  const which = { skill: store.name, id };
  await command("remove", which);
  update({ version: null });
  toast("Example removed.", { undo: action(() => command("restore", which)) });
});

export const uploadBag = action(async (/** @type {File} */ file) => {
  update({ isUploading: true });
  try {
    const response = await request(
      "bag",
      { skill: store.name, name: file.name },
      { method: "POST", body: file },
    );
    announce(await response.json());
  } finally {
    update({ isUploading: false });
  }
});

export const approve = action(async (/** @type {number} */ version, /** @type {string} */ how) => {
  await command(how, { skill: store.name, version });
});

/** It goes over the live socket, so that the run ends when this page does. */
export function run() {
  send("run", { skill: store.name });
  find("main").scrollTo({ top: 0 });
}

/** So does a call, since a goal may drive the robot. @param {string} name */
export const call = (name) => send("call", { name });

export const loadSkill = action(async (/** @type {File} */ file) => {
  if (file.size > MAX_SKILL_BYTES) throw new Error(`“${file.name}” is too large to be a skill`);
  const skill = file.name.replace(/(\.skill)?( \(\d+\))?\.txt$/i, "");
  await command("add_version", { skill, text: await file.text() });
  await open(skill);
  toast("Skill loaded. Read it, and approve it to run it here.");
});

export const download = action(
  async (/** @type {string} */ format, /** @type {string} */ extension) => {
    const response = await request("export", {
      skill: store.name,
      version: store.skill?.shown ?? null,
      format,
    });
    const href = URL.createObjectURL(
      new Blob([await response.text()], { type: "application/octet-stream" }),
    );
    h("a", { href, download: `${store.name}.${extension}` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  },
);
