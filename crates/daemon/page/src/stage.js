// What the robot senses: distances from above, its camera, and the playground's room.

import { drawing, find, region } from "./dom.js";
import { isIdle, runningLine, shownView, store } from "./store.js";

/** @import { Point, Room, Sector } from "./types.js" */

/** Centimetres drawn for a direction in which nothing was seen. */
const FAR = 800;

/** The tile that was tapped, to make it the large one. */
let chosen = "";
/** @type {typeof store.frame} */
let drawn = null;

export function startStage() {
  for (const tile of find("#stage").children) {
    tile.addEventListener("click", (event) => {
      if (event.target !== find("#new-room")) chosen = tile.id;
      renderStage();
    });
  }
}

export function renderStage() {
  const { state, room } = store.frame ?? {};
  const line = store.pointed ?? runningLine();
  const view = shownView();
  const { sectors = [], things = [] } = (line !== null && view?.lines[line]) || {};
  region("#sought", [view, line], () =>
    things
      .flatMap((index) => view?.things[index].seen ?? [])
      .slice(0, 3)
      .map(({ svg }) => drawing(svg)),
  );
  setPath("#laser .sectors", sectors.map(wedge).join(""));

  if (state?.has_camera) find("#camera").hidden = false;
  find("#room").hidden = !room;
  find("#camera").classList.toggle("blank", !state?.has_camera);
  find("#laser").classList.toggle("blank", !state?.laser && !state?.depth);
  find("#new-room").toggleAttribute("disabled", !isIdle());
  const tiles = [...find("#stage").querySelectorAll("figure")].filter((tile) => !tile.hidden);
  const large = tiles.find((tile) => tile.id === chosen) ?? tiles[0];
  for (const tile of tiles) tile.classList.toggle("large", tile === large);
  find("#stage").dataset.tiles = String(tiles.length);

  if (drawn === store.frame) return;
  drawn = store.frame;
  setPath("#laser .echoes", dots(state?.laser));
  setPath("#laser .depth", dots(state?.depth));
  setPath("#laser .free", state?.laser ? freeSpace(state.laser) : "");
  if (room) drawRoom(room);
}

/** Settles once the picture is on show. @param {Blob} jpeg */
export async function showPicture(jpeg) {
  const image = /** @type {HTMLImageElement} */ (find("#camera img"));
  const previous = image.src;
  image.src = URL.createObjectURL(jpeg);
  await image.decode().catch(() => {});
  URL.revokeObjectURL(previous);
}

/** @param {string} selector @param {string} path */
function setPath(selector, path) {
  const element = find(selector);
  if (element.getAttribute("d") !== path) element.setAttribute("d", path);
}

/** Straight ahead is up. @param {number} centimetres @param {number} degrees */
function place(centimetres, degrees) {
  const angle = (degrees * Math.PI) / 180;
  return `${Math.round(-centimetres * Math.sin(angle))} ${Math.round(-centimetres * Math.cos(angle))}`;
}

/** @param {number[] | null | undefined} ranges */
const dots = (ranges) =>
  (ranges ?? []).map((range, degrees) => (range ? `M${place(range, degrees)}h0` : "")).join("");

/** A median of three, so that a dropped beam makes no spike. @param {number[]} ranges */
function freeSpace(ranges) {
  const at = (/** @type {number} */ degrees) => ranges.at(degrees % 360) || FAR;
  const rim = ranges.map((_, degrees) => {
    const near = [at(degrees - 1), at(degrees), at(degrees + 1)].sort((one, other) => one - other);
    return place(near[1], degrees);
  });
  return `M${rim.join("L")}z`;
}

/** @param {Sector} sector */
function wedge({ from, to, reach }) {
  const rim = Array.from({ length: to - from + 1 }, (_, step) => place(100 * reach, from + step));
  return `M0 0L${rim.join("L")}z`;
}

/** @param {Room} room */
function drawRoom({ plan, pose }) {
  const line = (/** @type {Point[]} */ points) => (points.length ? `M${points.join("L")}` : "");
  const corners = plan.blocks.flat();
  const span = (/** @type {number} */ axis) => {
    const values = corners.map((corner) => corner[axis]);
    return [Math.min(...values) - 0.5, Math.max(...values) + 0.5];
  };
  const [[left, right], [bottom, top]] = [span(0), span(1)];
  find("#room svg").setAttribute("viewBox", `${left} ${-top} ${right - left} ${top - bottom}`);
  setPath("#room .solid", plan.blocks.map((block) => `${line(block)}z`).join(""));
  region("#room .things", [JSON.stringify(plan.things)], () =>
    plan.things.map(({ outline, fill, rim }) => {
      const path = document.createElementNS("http://www.w3.org/2000/svg", "path");
      const attributes = { d: `${line(outline)}z`, fill, stroke: rim };
      Object.entries(attributes).forEach(([name, value]) => path.setAttribute(name, value));
      return path;
    }),
  );
  setPath("#room .trail", line(plan.path));
  setPath("#room .walkers", plan.walkers.map((walker) => `M${walker}h0`).join(""));
  const degrees = (pose.heading * 180) / Math.PI;
  find("#room .rover").setAttribute(
    "transform",
    `translate(${pose.x} ${pose.y}) rotate(${degrees}) scale(${plan.radius})`,
  );
}
