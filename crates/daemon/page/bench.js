// Times the page in Chromium against the rover: the stick, stopping, other viewers, and idling.

import assert from "node:assert/strict";
import fs from "node:fs";
import os from "node:os";
import { setTimeout as sleep } from "node:timers/promises";

import WebSocket from "ws";

import { LAPTOP, holdStick, launch, open, press } from "./tests/browser.js";
import { Rig, eventually } from "./tests/rig.js";

const MOVES = 40;
const STOPS = 5;

const rig = new Rig();

function report(what, values) {
  const sorted = [...values].sort((one, other) => one - other);
  const at = (share) => sorted[Math.ceil(share * sorted.length) - 1].toFixed(0);
  console.log(`${what}: median ${at(0.5)} ms, 95th percentile ${at(0.95)} ms, worst ${at(1)} ms`);
}

async function idleShare() {
  const folder = `/proc/${rig.daemon.pid}/task`;
  const nanoseconds = () =>
    fs
      .readdirSync(folder)
      .reduce(
        (sum, task) => sum + parseInt(fs.readFileSync(`${folder}/${task}/schedstat`, "utf8")),
        0,
      );
  await sleep(3000);
  const before = nanoseconds();
  await sleep(15_000);
  return `${((nanoseconds() - before) / 15e7).toFixed(2)}% of a core`;
}

/** From the browser's event to the first command that asks for motion. */
async function timeStick(page, what) {
  const [delays, began, pictures] = [[], Date.now(), await page.evaluate(() => window.pictures)];
  for (let move = 0; move < MOVES; move++) {
    await eventually(() => rig.moves(Date.now() - 200).length === 0);
    const letGo = await holdStick(page, 0, move % 2 ? 1 : -1);
    const touched = await page.evaluate(() => window.touched);
    delays.push((await eventually(() => rig.moves(touched)[0])).time - touched);
    await letGo();
  }
  report(`stick to command, ${what}`, delays);
  const rate =
    ((await page.evaluate(() => window.pictures)) - pictures) / ((Date.now() - began) / 1000);
  console.log(`  masked pictures meanwhile: ${rate.toFixed(1)} a second`);
}

/** From `lose` to the first command to stand still. */
async function timeStop(browser, what, begin, lose) {
  const delays = [];
  for (let stop = 0; stop < STOPS; stop++) {
    const link = await rig.link();
    const page = await open(browser, `${link.url}#skill=spin`, LAPTOP);
    await begin(page);
    await eventually(() => rig.moves(Date.now() - 1000).length > 10);
    // Anywhere between two of the page's messages.
    await sleep(stop * 11);
    const lost = Date.now();
    await lose(page, link);
    await rig.standstill();
    delays.push(rig.commands[rig.commands.indexOf(rig.moves().at(-1)) + 1].time - lost);
    await page.close();
    // The next page must find the stick free, and the run over.
    await sleep(1500);
  }
  report(what, delays);
}

function viewer(isStalled) {
  const socket = new WebSocket(`${rig.url.replace("http", "ws")}live`);
  return socket.on("message", (_, isPicture) =>
    isStalled
      ? socket.pause()
      : socket.send(JSON.stringify({ type: isPicture ? "got_picture" : "got_frame" })),
  );
}

async function command(type, fields) {
  const response = await fetch(`${rig.url}api/command`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ type, ...fields }),
  });
  assert.ok(response.ok, await response.text());
}

await rig.startRover();
await rig.startDaemon();
const bag = fs.readFileSync(rig.recordBag("lap", 5));
const upload = `${rig.url}api/bag?skill=lap&name=lap.mcap`;
assert.ok((await fetch(upload, { method: "POST", body: bag })).ok);
const spin = "SKILL format 1\nUNTIL STOPPED:\n    TURN_LEFT 360 deg\n";
await command("add_version", { skill: "spin", text: spin });
await command("approve", { skill: "spin", version: 1 });

const browser = await launch();
const page = await open(browser, rig.url, LAPTOP);
await page.evaluate(() => {
  window.pictures = 0;
  document.querySelector("#camera img").addEventListener("load", () => window.pictures++);
  addEventListener(
    "pointerdown",
    (event) => (window.touched = Date.now() - (performance.now() - event.timeStamp)),
    true,
  );
});
await timeStick(page, "alone");

const learning = setInterval(() => command("learn", { skill: "lap" }), 200);
await timeStick(page, "while a skill is learned again and again");
clearInterval(learning);

const viewers = [false, false, false, false].map(viewer);
// The daemon gives up on a stalled viewer, so another takes its place.
const stalling = setInterval(() => viewers.splice(4, 1, viewer(true))[0]?.terminate(), 10_000);
viewers.push(viewer(true));
await timeStick(page, "with five more viewers, one stalled");
clearInterval(stalling);
viewers.forEach((socket) => socket.terminate());
await page.close();

const ways = { stick: (page) => holdStick(page, 0, 1), run: (page) => press(page, "Run") };
for (const [way, begin] of Object.entries(ways)) {
  await timeStop(browser, `${way}, closed tab to stop`, begin, (page) => page.close());
  await timeStop(browser, `${way}, cut link to stop`, begin, (_, link) => link.cut());
}
await browser.close();

console.log(`no viewer, the rover publishing: ${await idleShare()}`);
rig.rover.kill("SIGSTOP");
console.log(`no viewer, no messages: ${await idleShare()}`);
console.log(`load average: ${os.loadavg()[1].toFixed(1)} on ${os.availableParallelism()} cores`);
rig.close();
