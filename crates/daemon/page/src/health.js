// The header: the robot's name, the link, and each sensor's health.

import { h, region } from "./dom.js";
import { activeRun, liveState, store } from "./store.js";
import { capitalized, counted, sentence } from "./words.js";

/** @import { Sensor } from "./types.js" */

export function renderHealth() {
  const robot = store.frame?.state.robot ?? "evaps";
  region("#robot", [robot], () => {
    document.title = store.frame ? `${robot} · evaps` : robot;
    return [robot];
  });
  const sensors = liveState()?.sensors ?? [];
  const warnings = [...(liveState()?.warnings ?? []), ...(activeRun()?.warnings ?? [])].filter(
    (warning) => !sensors.some((sensor) => sensor.fault === warning),
  );
  const [tone, text] = summary(sensors, warnings);
  region("#health-summary", [text], () => [h("span", { class: `dot ${tone}` }), text]);
  region("#health-list", [text, JSON.stringify([sensors, warnings])], () => [
    sensors.length ? h("ul", {}, sensors.map(sensorItem)) : h("p", {}, "No sensor has been heard."),
    ...warnings.map((warning) => h("p", { class: "doubt" }, sentence(warning))),
  ]);
}

/** @param {Sensor[]} sensors @param {string[]} warnings */
function summary(sensors, warnings) {
  if (store.link === "connecting") return ["", "Connecting…"];
  if (store.link !== "live") return ["bad", "Not connected"];
  const heard = sensors.filter((sensor) => sensor.was_heard);
  const failing = heard.filter((sensor) => sensor.fault);
  if (heard.length === 0) return ["doubt", "No sensor heard"];
  if (failing.length === 1) return ["bad", `Check the ${failing[0].role}`];
  if (failing.length > 1) return ["bad", `Check ${failing.length} sensors`];
  return warnings.length
    ? ["doubt", counted(warnings.length, "warning")]
    : ["good", "Sensors working"];
}

/** @param {Sensor} sensor */
function sensorItem({ role, topic, was_heard, fault }) {
  const tone = !was_heard ? "" : fault ? "bad" : "good";
  const verdict = !was_heard ? "Not heard yet." : fault ? "Not working." : "Working.";
  return h(
    "li",
    {},
    h("span", { class: `dot ${tone}` }),
    h(
      "div",
      {},
      h("strong", {}, capitalized(role)),
      " ",
      h("code", {}, topic),
      h("p", {}, verdict),
      fault && h("p", { class: "aside" }, sentence(fault)),
    ),
  );
}
