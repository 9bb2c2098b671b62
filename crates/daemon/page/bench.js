// Times the page in Chromium against the rover: the stick, stopping, other viewers, and idling.
// Arguments choose among the parts: socket, browser, stop and idle.

import assert from "node:assert/strict";
import fs from "node:fs";
import os from "node:os";
import { setTimeout as sleep } from "node:timers/promises";

import WebSocket from "ws";

import { LAPTOP, holdStick, launch, open, press } from "./tests/browser.js";
import { Rig, eventually } from "./tests/rig.js";

const MOVES = 40;
const STOPS = 5;
const IDLE_SECONDS = 15;

const parts = process.argv.slice(2);
const wants = (part) => parts.length === 0 || parts.includes(part);

const rig = new Rig();

function report(what, values) {
  const sorted = [...values].sort((one, other) => one - other);
  const at = (share) => sorted[Math.ceil(share * sorted.length) - 1].toFixed(0);
  console.log(`${what}: median ${at(0.5)} ms, 95th percentile ${at(0.95)} ms, worst ${at(1)} ms`);
}

async function idleShare() {
  const hundredths = () => {
    const fields = fs
      .readFileSync(`/proc/${rig.daemon.pid}/stat`, "utf8")
      .split(") ")[1]
      .split(" ");
    return Number(fields[11]) + Number(fields[12]);
  };
  // The stick stands by for five seconds after the last viewer.
  await sleep(7000);
  const before = hundredths();
  await sleep(1000 * IDLE_SECONDS);
  return `${((hundredths() - before) / IDLE_SECONDS).toFixed(2)}% of a core`;
}

/** A driver's `hold` gives the time of the move, and a way to let go. */
async function browserDriver(browser) {
  const page = await open(browser, rig.url, LAPTOP);
  await page.evaluate(() => {
    window.pictures = 0;
    document.querySelector("#camera img").addEventListener("load", () => window.pictures++);
    const note = (event) => (window.touched = Date.now() - (performance.now() - event.timeStamp));
    addEventListener("pointerdown", note, true);
  });
  return {
    name: "Chromium",
    hold: async (left) => ({
      letGo: await holdStick(page, 0, left),
      time: await page.evaluate(() => window.touched),
    }),
    pictures: () => page.evaluate(() => window.pictures),
    close: () => page.close(),
  };
}

/** As if the browser were on another device, and so took none of the robot's cores. */
async function socketDriver() {
  let [seen, pictures] = [undefined, 0];
  const socket = viewer(false).on("message", (data, isPicture) => {
    if (isPicture) pictures++;
    else seen = JSON.parse(data).stamp ?? seen;
  });
  const send = (message) => socket.send(JSON.stringify(message));
  await eventually(() => pictures > 10);
  const hold = (left) => {
    const [time, drive] = [Date.now(), () => send({ type: "drive", forward: 0, left, seen })];
    drive();
    const repeat = setInterval(drive, 50);
    return {
      time,
      letGo: () => {
        clearInterval(repeat);
        send({ type: "release" });
      },
    };
  };
  return { name: "a bare socket", hold, pictures: () => pictures, close: () => socket.terminate() };
}

/** From the move to the first command that asks for motion. */
async function timeStick(driver, what) {
  const [delays, began, pictures] = [[], Date.now(), await driver.pictures()];
  for (let move = 0; move < MOVES; move++) {
    await eventually(() => rig.moves(Date.now() - 200).length === 0);
    const { time, letGo } = await driver.hold(move % 2 ? 1 : -1);
    delays.push((await eventually(() => rig.moves(time)[0])).time - time);
    await letGo();
  }
  report(`stick to command from ${driver.name}, ${what}`, delays);
  const rate = ((await driver.pictures()) - pictures) / ((Date.now() - began) / 1000);
  console.log(`  masked pictures meanwhile: ${rate.toFixed(1)} a second`);
}

async function timeDriver(driver) {
  await timeStick(driver, "alone");

  const viewers = [false, false, false, false, true].map(viewer);
  // The daemon gives up on a stalled viewer, so another takes its place.
  const stalling = setInterval(() => viewers.splice(4, 1, viewer(true))[0].terminate(), 10_000);
  await timeStick(driver, "with five more viewers, one stalled");
  clearInterval(stalling);
  viewers.forEach((socket) => socket.terminate());

  const learning = setInterval(() => command("learn", { skill: "lap" }), 200);
  await timeStick(driver, "while a skill is learned again and again");
  clearInterval(learning);
  await driver.close();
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

await eventually(() => rig.log.includes("a job has ended"));

if (wants("socket")) await timeDriver(await socketDriver());
const browser = await launch();
if (wants("browser")) await timeDriver(await browserDriver(browser));
const ways = { stick: (page) => holdStick(page, 0, 1), run: (page) => press(page, "Run") };
for (const [way, begin] of wants("stop") ? Object.entries(ways) : []) {
  await timeStop(browser, `${way}, closed tab to stop`, begin, (page) => page.close());
  await timeStop(browser, `${way}, cut link to stop`, begin, (_, link) => link.cut());
}
await browser.close();

if (wants("idle")) {
  console.log(`no viewer, the rover publishing: ${await idleShare()}`);
  rig.rover.kill("SIGSTOP");
  console.log(`no viewer, no messages: ${await idleShare()}`);
}
console.log(`load average: ${os.loadavg()[0].toFixed(1)} on ${os.availableParallelism()} cores`);
rig.close();
