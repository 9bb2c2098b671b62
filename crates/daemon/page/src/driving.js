// Driving by the stick, the keys or a gamepad. The robot moves only while one of them is held.

import { request } from "./api.js";
import { find } from "./dom.js";
import { send } from "./link.js";
import { liveState, onChange, store } from "./store.js";

/** Forward and to the left, each from -1 to 1. @typedef {[number, number]} Axes */

/** The daemon stops the robot 250 ms after the last command. */
const REPEAT_MS = 50;
/** A touch screen may report a move every 4 ms. */
const LEAST_GAP_MS = 15;
const DEAD_ZONE = 0.15;
/** An axis this much smaller than the other is taken for a wobble, so that straight is straight. */
const WOBBLE = 0.3;
/** By position, so that they are the same keys in every layout. @type {Record<string, Axes>} */
const KEYS = {
  ArrowUp: [1, 0],
  ArrowDown: [-1, 0],
  ArrowLeft: [0, 1],
  ArrowRight: [0, -1],
  KeyW: [1, 0],
  KeyS: [-1, 0],
  KeyA: [0, 1],
  KeyD: [0, -1],
};
/** In the standard mapping: the shoulder buttons and triggers, and the right face button. */
const [PAD_HOLD, PAD_STOP] = [[4, 5, 6, 7], 1];

/** @type {{id: number, axes: Axes} | null} */
let finger = null;
/** @type {Set<string>} */
const keys = new Set();
/** After a stop, a gamepad must be let go before it drives again. */
let isPadLocked = true;
let wasPadStopping = false;
let isDriving = false;
let sentAt = 0;

export const canDrive = () => Boolean(liveState()?.allow_motion && !store.frame?.other_drives);

export function startDriving() {
  const stick = find("#stick");
  /** @param {PointerEvent} event */
  const follow = (event) => {
    const { left, top, width } = stick.getBoundingClientRect();
    const axis = (/** @type {number} */ offset) => (width / 2 - offset) / (0.33 * width);
    finger = {
      id: event.pointerId,
      axes: shaped([axis(event.clientY - top), axis(event.clientX - left)]),
    };
    if (!isDriving || performance.now() - sentAt >= LEAST_GAP_MS) steer();
  };
  stick.addEventListener("pointerdown", (event) => {
    if (event.button !== 0 || !canDrive()) return;
    stick.setPointerCapture(event.pointerId);
    follow(event);
  });
  stick.addEventListener("pointermove", (event) => event.pointerId === finger?.id && follow(event));
  for (const type of /** @type {const} */ (["pointerup", "pointercancel", "lostpointercapture"])) {
    stick.addEventListener(type, (event) => event.pointerId === finger?.id && letGo());
  }
  // A second finger makes no click while the first is on the stick.
  find("#stop").addEventListener("pointerdown", stop);
  find("#stop").addEventListener("click", (event) => event.detail === 0 && stop());
  addEventListener("keydown", press);
  addEventListener("keyup", (event) => keys.delete(event.code) && steer());
  addEventListener("blur", letGo);
  addEventListener("contextmenu", letGo);
  onChange(() => isDriving && !canDrive() && letGo());
  setInterval(steer, REPEAT_MS);
}

/** @param {KeyboardEvent} event */
function press(event) {
  if (event.key === "Escape") return stop();
  // With a modifier down, a key's release may never be reported.
  if (event.ctrlKey || event.metaKey || event.altKey) return letGo();
  const isTyping = event.target instanceof Element && event.target.matches("input, textarea");
  if (!(event.code in KEYS) || isTyping || !canDrive()) return;
  event.preventDefault();
  if (!event.repeat) keys.add(event.code);
  steer();
}

function stop() {
  letGo();
  // Both ways, in case one of them is stuck. The page shows a lost link anyway.
  send("stop");
  request("stop", {}, { method: "POST" }).catch(() => {});
}

function letGo() {
  finger = null;
  keys.clear();
  isPadLocked = true;
  steer();
}

function steer() {
  const pad = padAxes();
  const [forward, left] = finger?.axes ?? keyAxes() ?? pad ?? [0, 0];
  const isHeld = Boolean(finger || keys.size || pad) && canDrive();
  if (isHeld) send("drive", { forward, left, seen: store.frame?.stamp });
  else if (isDriving) send("release");
  else return;
  [isDriving, sentAt] = [isHeld, performance.now()];
  const reach = isHeld ? 65 / Math.max(1, Math.hypot(forward, left)) : 0;
  find("#knob").style.translate = `${-left * reach}% ${-forward * reach}%`;
  find("#stick").classList.toggle("held", isHeld);
}

/** @returns {Axes | undefined} */
function keyAxes() {
  const sum = (/** @type {number} */ axis) =>
    Math.sign([...keys].reduce((all, key) => all + KEYS[key][axis], 0));
  return keys.size ? [sum(0), sum(1)] : undefined;
}

/** @returns {Axes | undefined} */
function padAxes() {
  const pad = navigator.getGamepads?.().find((it) => it?.mapping === "standard");
  const isStopping = Boolean(pad?.buttons[PAD_STOP]?.pressed);
  const isNewStop = isStopping && !wasPadStopping;
  wasPadStopping = isStopping;
  if (isNewStop) stop();
  const isHeld = PAD_HOLD.some((index) => pad?.buttons[index]?.pressed);
  isPadLocked = isHeld && (isPadLocked || !canDrive());
  return pad && isHeld && !isPadLocked ? shaped([-pad.axes[1], -pad.axes[0]]) : undefined;
}

/** @param {Axes} axes @returns {Axes} */
function shaped([forward, left]) {
  const least = Math.max(DEAD_ZONE, WOBBLE * Math.max(Math.abs(forward), Math.abs(left)));
  const shape = (/** @type {number} */ value) =>
    Math.abs(value) < least ? 0 : Math.max(-1, Math.min(1, value));
  return [shape(forward), shape(left)];
}
