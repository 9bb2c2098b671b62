// The bar that is always on screen: what is going on, and the buttons for it.

import * as actions from "./actions.js";
import { button, find, h, icon, region } from "./dom.js";
import { canDrive } from "./driving.js";
import {
  activeRun,
  approvedVersion,
  awaitsApproval,
  liveState,
  runningLine,
  store,
} from "./store.js";
import { clock } from "./words.js";

const ENDINGS = { finished: "The run has finished.", stopped: "The run was stopped." };

/** @type {Promise<WakeLockSentinel | undefined> | undefined} */
let wakeLock;

export function renderDock() {
  const [tone, text] = status();
  region("#status", [tone, text], () => [h("span", { class: `dot ${tone}` }), h("span", {}, text)]);
  find("#stick").classList.toggle("off", !canDrive());
  document.body.dataset.link = store.link;

  const state = liveState();
  const mode = state?.recording
    ? "recording"
    : state?.correction
      ? "correcting"
      : activeRun()
        ? "running"
        : "idle";
  document.body.dataset.mode = mode;
  keepAwake(mode !== "idle");
  const [room, calls] = [store.frame?.room, state?.allow_motion ? state.calls : []];
  const inputs = [
    mode,
    store.link,
    store.name,
    approvedVersion()?.number,
    awaitsApproval(),
    state?.allow_motion,
    room?.showing,
    calls.join("\n"),
  ];
  region("#controls", inputs, () => [
    ...buttons(mode),
    calls.length > 0 &&
      mode !== "running" &&
      h(
        "div",
        { class: "calls" },
        calls.map((name) => button(name, () => actions.call(name), { class: "small" })),
      ),
  ]);
  const seconds = clock(state?.recording?.seconds ?? 0);
  const timer = document.querySelector("#controls time");
  if (timer && timer.textContent !== seconds) timer.textContent = seconds;
}

/** @param {string} mode */
function buttons(mode) {
  const [state, room] = [liveState(), store.frame?.room];
  if (mode === "recording") {
    return [
      button(
        [icon("check"), "Done ", h("time", { "aria-hidden": "true" })],
        actions.keepRecording,
        { class: "primary" },
      ),
      button("Discard", actions.discardRecording),
      room &&
        button("Drive for me", actions.letPersonDrive, { class: "quiet", disabled: room.showing }),
    ];
  }
  if (mode === "correcting") {
    return [
      button([icon("check"), "Keep"], actions.keepCorrection, { class: "primary" }),
      button("Discard", actions.discardCorrection),
    ];
  }
  if (mode === "running" || store.name === null) return [];
  const canRun = Boolean(approvedVersion());
  return [
    button([h("span", { class: "dot record" }), "Record"], actions.record, {
      class: !canRun && !awaitsApproval() && "primary",
      disabled: !state,
    }),
    canRun &&
      button([icon("play"), "Run"], actions.run, {
        class: "primary",
        disabled: !state?.allow_motion,
      }),
  ];
}

/** @returns {[string, string]} */
function status() {
  const state = liveState();
  if (store.link === "locked") return ["bad", "The secret has changed. Open the robot's new link."];
  if (store.link === "lost")
    return ["bad", "The link is lost, so this page moves nothing. Trying again…"];
  if (!state) return ["", "Connecting to the robot…"];
  const { recording, run } = state;
  if (recording?.fault) return ["bad", `This example cannot be kept: ${recording.fault}.`];
  if (recording) return ["record", "Recording. Drive the job, then press Done."];
  if (state.correction?.is_open)
    return ["record", "You took over. Drive on as it should have, then press Keep."];
  if (state.correction) return ["doubt", "You took over. Keep that drive as an example?"];
  if (run?.state === "blocked")
    return ["doubt", "Something is in the way. Waiting for it to clear."];
  if (run?.state === "running") {
    const line = runningLine();
    const words = line === null ? undefined : store.skill?.view?.lines[line]?.sentence;
    return ["good", words?.map((phrase) => phrase.text).join("") ?? `Running “${run.skill}”.`];
  }
  if (!state.allow_motion)
    return ["doubt", "This page may not move the robot. Its installer can set allow_motion."];
  if (!state.sensors.some((sensor) => sensor.was_heard && !sensor.fault))
    return ["doubt", "Waiting for the robot's sensors."];
  if (store.frame?.other_drives) return ["doubt", "Someone else is driving."];
  if (run?.skill === store.name) {
    if (run.cause) return ["bad", failure(run.cause, run.line)];
    if (run.state === "finished" || run.state === "stopped") return ["", ENDINGS[run.state]];
  }
  const [approved, shown] = [approvedVersion()?.number, store.skill?.shown];
  if (approved && approved !== shown)
    return ["doubt", `Run starts version ${approved}, until you approve this one.`];
  if (awaitsApproval()) return ["", "Read what it will do, and approve it."];
  if (approved) return ["", "Press Run, and touch the stick to take over."];
  return [
    "",
    matchMedia("(pointer: coarse)").matches
      ? "Hold the stick to drive."
      : "Hold the stick or the arrow keys to drive.",
  ];
}

/** The executor's message begins with the line's text, where a number will do. @param {string} error @param {number | null} line */
function failure(error, line) {
  if (line === null) return `The run failed: ${error}.`;
  return `The run failed in line ${line + 1}: ${error.replace(/^stopped in step .*?`: /, "")}.`;
}

/** A phone that falls asleep would stop the robot. Browsers offer this only over TLS or loopback. @param {boolean} isWanted */
function keepAwake(isWanted) {
  if (isWanted) {
    wakeLock ??= navigator.wakeLock?.request("screen").catch(() => undefined);
  } else {
    wakeLock?.then((lock) => lock?.release());
    wakeLock = undefined;
  }
}
