// One person's way through the page, in Chromium. Each test goes on from where the last ended.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { after, before, describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import {
  CHROMIUM,
  LAPTOP,
  PHONE,
  chooseFile,
  holdStick,
  inspect,
  launch,
  open,
  press,
  see,
} from "./browser.js";
import { EVAPS, ROOT, Rig, eventually, unless } from "./rig.js";

const NAME = `<img src=x> "wall" & 'turn' 🤖`;
const DATA = process.env.EVAPS_TEST_DATA || path.join(ROOT, "../shared/data");
const PHOTO = path.join(DATA, "faces/dlib/2008_002506.jpg");

const skip = unless(CHROMIUM, "there is no Chromium; install it, or name it in CHROMIUM");

describe("the page", { skip }, () => {
  const rig = new Rig();
  let browser, page;
  const examples = (count) =>
    eventually(
      async () => (await page.locator(".examples > li").count()) === count,
      `${count} examples`,
    );
  const sentences = () => page.locator(".lines p:first-child").allTextContents();
  const reopen = async (device, url = rig.url) => {
    const { hash } = new URL(page.url());
    await page.close();
    page = await open(browser, url + hash, device);
  };
  const movesOn = (since) => eventually(() => rig.moves(since).at(-1), "a move");

  let isLost = false;
  /** After a failure the later steps would each wait in vain. */
  const step = (name, work) =>
    test(name, async (context) => {
      if (isLost) return context.skip("an earlier step has failed");
      isLost = true;
      await work(context).catch(async (error) => {
        context.diagnostic(`The page says: ${await page.locator("footer").innerText()}`);
        context.diagnostic(`The daemon's log ends: ${rig.log.slice(-2000)}`);
        throw error;
      });
      isLost = false;
    });

  before(async () => {
    await rig.startDaemon();
    browser = await launch();
    page = await open(browser, rig.url, PHONE);
  });
  after(async () => {
    await browser?.close();
    rig.close();
  });

  step("with no robot in sight, it says what it waits for", async () => {
    await page.getByText("No sensor heard").tap();
    await see(page, "Not heard yet.");
    await inspect(page, "waiting");
    await page.getByText("No sensor heard").tap();
  });

  step("a phone shows the senses, and a name stays text", async () => {
    await rig.startRover(fs.existsSync(PHOTO) ? PHOTO : undefined);
    await rig.startDaemon();
    await see(page, "Sensors working");
    await page.locator('#laser .echoes[d^="M"]').waitFor({ state: "attached" });
    await inspect(page, "empty");
    await page.getByLabel("Teach something new").fill(NAME);
    await press(page, "Start");
    await see(page, "Show it how");
    assert.equal(await page.locator("#title h2").textContent(), NAME);
    await inspect(page, "new-skill");
  });

  step("a finger on the stick drives, and the drive is kept", async () => {
    await press(page, "Record");
    await see(page, "Recording.");
    const [since, letGo] = [Date.now(), await holdStick(page, 1, 0.1)];
    await eventually(() => rig.moves(since).filter(({ twist }) => twist[0] > 0.29).length > 20);
    assert.ok(rig.moves(since).every(({ twist }) => twist[0] <= 0.301 && twist[1] === 0));
    await letGo();
    await rig.standstill();
    await inspect(page, "recording");
    await press(page, "Done");
    await see(page, "Drive forward");
    await examples(1);
  });

  step("an example can be removed and brought back", async () => {
    await press(page, "Remove Example 1");
    await examples(0);
    await press(page, "Undo");
    await examples(1);
    await press(page, "Remove Example 1");
    await examples(0);
  });

  step("a bad upload is named, and a bag is learned from", async () => {
    const notes = {
      name: "<b>notes.mcap",
      mimeType: "text/plain",
      buffer: Buffer.from("no bag"),
    };
    await chooseFile(page, "Upload a recording", notes);
    await page.locator("#toast .bad", { hasText: "<b>notes.mcap" }).waitFor();
    await inspect(page, "failed");
    await chooseFile(page, "Upload a recording", rig.recordBag("wall", 4));
    await examples(4);
    await see(page, "Turn left");
    await see(page, "Fits all 4 examples");
    assert.match((await sentences())[0], /^Drive forward.* until .* m .*ahead/);
    assert.equal(await page.getByRole("button", { name: "Run", exact: true }).count(), 0);
    await page.locator(".lines .number").first().tap();
    await inspect(page, "learned");
  });

  step(
    "on a laptop, pointing at a line shows its sector and where each example met it",
    async () => {
      await reopen(LAPTOP);
      await page.locator(".lines > li").first().hover();
      await page.locator('#laser .sectors[d^="M0 0L"]').waitFor({ state: "attached" });
      assert.equal(await page.locator(".examples > li:has(.motion.lit .sector)").count(), 4);
      await press(page, "Replay Example 1");
      await page.locator(".lines > li").first().hover();
      await inspect(page, "pointing");
    },
  );

  step(
    "a changed number is checked at once, and an earlier version can be brought back",
    async () => {
      const learned = await sentences();
      await page.locator(".lines .adjustable").last().click();
      await page.getByLabel("Degrees").fill("200");
      await page.locator("#editor").getByText("Fits 0 of 4 examples").waitFor();
      await inspect(page, "editing");
      await press(page, "Save");
      await see(page, "Approve anyway");
      await page.locator("#versions summary").click();
      await page.locator("#versions li button").nth(1).click();
      await see(page, "Fits all 4 examples");
      assert.deepEqual(await sentences(), learned);

      await page
        .getByRole("button", { name: /^Rename/ })
        .first()
        .click();
      await page.getByLabel("Name", { exact: true }).fill('<i>"near" 🧱');
      await page.locator("#editor").getByText("Fits all 4 examples").waitFor();
      await press(page, "Save");
      await press(page, "Approve");
      await see(page, "Ready to run");
      assert.match(await page.locator(".lines code").first().textContent(), /UNTIL <i>"near" 🧱/);
    },
  );

  /** On a loaded machine the page may fall silent for a second, which rightly stops a run. */
  const runUntil = (locator) =>
    eventually(async () => {
      if (await locator.isVisible()) return true;
      if ((await page.locator("body").getAttribute("data-mode")) !== "idle") return false;
      await press(page, "New room");
      await press(page, "Run");
      await page.locator('body[data-mode="running"]').waitFor();
    });

  step("the approved version runs, with its line lit and its live number", async () => {
    await runUntil(
      page.locator(".lines [aria-current] .reading", { hasText: /🧱: \d\.\d\d m now/ }),
    );
    if (process.env.SCREENSHOTS) await inspect(page, "running");
    await runUntil(page.getByText("The run has finished."));
    assert.ok(rig.moves().at(-1).twist[1] > 0, "it ends with a left turn");
  });

  step("a key takes over a run, and the correction becomes an example", async () => {
    await runUntil(page.locator(".lines [aria-current]"));
    await movesOn(Date.now());
    const since = Date.now();
    await page.keyboard.down("ArrowRight");
    await eventually(() => rig.moves(since).filter(({ twist }) => twist[1] < -0.7).length > 20);
    await page.keyboard.up("ArrowRight");
    await see(page, "You took over.");
    await inspect(page, "correcting");
    await press(page, "Keep");
    await see(page, "Correction 5");
    await see(page, "Learned again with each example left out");
    assert.equal(await page.getByText("hardly moved").count(), 0);
  });

  step(
    "one page drives at a time, and Stop on another holds until the stick is let go",
    async () => {
      const other = await open(browser, rig.url, LAPTOP);
      const letGo = await holdStick(page, 0, 1);
      await see(other, "Someone else is driving.");
      await press(other, "Stop");
      await rig.standstill();
      await other.close();
      await letGo();
    },
  );

  step("a gamepad drives only while a shoulder button is held", async () => {
    await page.evaluate(() => {
      window.pad = {
        mapping: "standard",
        axes: [1, 0],
        buttons: Array.from({ length: 8 }, () => ({ pressed: false })),
      };
      navigator.getGamepads = () => [window.pad];
    });
    const since = Date.now();
    await sleep(500);
    assert.deepEqual(rig.moves(since), []);
    await page.evaluate(() => (window.pad.buttons[5].pressed = true));
    assert.ok((await movesOn(since)).twist[1] < 0);
    await page.evaluate(() => (window.pad.buttons[5].pressed = false));
    await rig.standstill();
  });

  step("a closed tab or a cut link ends its run, and stops the stick for good", async () => {
    await runUntil(page.locator(".lines [aria-current]"));
    const link = await rig.link();
    await reopen(PHONE, link.url);
    await see(page, "The run was stopped.");

    await runUntil(page.locator(".lines [aria-current]"));
    link.cut();
    await eventually(() => rig.log.includes("has fallen silent"));
    await rig.standstill();
    link.mend();
    await see(page, "The run failed in line 1: the link");
    await inspect(page, "run-failed");

    await holdStick(page, 0, 1);
    await movesOn(Date.now());
    link.cut();
    await rig.standstill();
    // The moves that were held up arrive now, and must not be obeyed.
    await page.locator("#stick:not(.held)").waitFor();
    const since = Date.now();
    link.mend();
    await page.locator('body[data-link="live"]').waitFor();
    await sleep(500);
    assert.deepEqual(rig.moves(since), []);
  });

  step("the page outlasts a daemon's restart, and moves nothing without allow_motion", async () => {
    await reopen(PHONE);
    await examples(5);
    await rig.killDaemon();
    await see(page, "The link is lost");
    await inspect(page, "disconnected");
    await rig.startDaemon({ motion: false, camera: "/photo/compressed" });
    await see(page, "This page may not move the robot.");
    const kept = await (
      await fetch(`${rig.url}api/skill?${new URLSearchParams({ skill: NAME })}`)
    ).json();
    assert.equal(kept.demonstrations.length, 5);
    assert.ok(await page.getByRole("button", { name: "Run", exact: true }).isDisabled());
  });

  step("a skill is exported, and its file loads under another name", async () => {
    const download = async (label) => {
      const [file] = await Promise.all([page.waitForEvent("download"), press(page, label)]);
      return fs.readFileSync(await file.path());
    };
    assert.match(String(await download("Python")), /^def run\(/m);
    assert.match(String(await download("Behaviour tree")), /<BehaviorTree ID="\w*wall\w*">/);
    assert.match(String(await download("Nav2 tree")), /<Spin /);
    const [before, buffer] = [await sentences(), await download("Skill file")];
    await page.getByLabel("All skills").click();
    await chooseFile(page, "Load a skill from a file", {
      name: "Copy.skill.txt",
      mimeType: "text/plain",
      buffer,
    });
    await see(page, "No examples here to check it against");
    assert.equal(await page.locator("#title h2").textContent(), "copy");
    assert.deepEqual(await sentences(), before);
  });

  step("faces are covered in what the browser gets", async (context) => {
    const reason = unless(fs.existsSync(PHOTO), "name the test data's folder in EVAPS_TEST_DATA");
    if (reason) return context.skip(reason);
    const found = execFileSync(EVAPS, [
      "desensitize",
      "--json",
      PHOTO,
      path.join(rig.folder, "masked.png"),
    ]);
    const [{ faces }] = JSON.parse(found);
    await page.locator("#camera:not(.blank) img[src]").waitFor();
    // How much the middle of each face varies, in the photo and on the page.
    const [photo, shown] = await page.evaluate(
      async ([bytes, faces]) => {
        const original = await createImageBitmap(new Blob([new Uint8Array(bytes)]));
        const image = document.querySelector("#camera img");
        while (!image.complete || !image.naturalWidth) await new Promise(requestAnimationFrame);
        return [original, image].map((source) => {
          const canvas = new OffscreenCanvas(original.width, original.height).getContext("2d");
          canvas.drawImage(source, 0, 0, original.width, original.height);
          return faces.map(([x, y, w, h]) => {
            const greens = canvas
              .getImageData(x + w / 4, y + h / 4, w / 2, h / 2)
              .data.filter((_, index) => index % 4 === 1);
            return Math.max(...greens) - Math.min(...greens);
          });
        });
      },
      [[...fs.readFileSync(PHOTO)], faces],
    );
    assert.ok(faces.length >= 3 && photo.every((spread) => spread > 60), `${photo}`);
    assert.ok(
      shown.every((spread) => spread < 12),
      `${shown}`,
    );
  });

  step("a call's button makes the call, and a recording learns it", async () => {
    const lamp = '{ publish = "/lamp", type = "std_msgs/msg/Bool", message.data = true }';
    const hang = '{ service = "/hang", type = "std_srvs/srv/Trigger", timeout = 600 }';
    const domain = `format = 1\nname = "lit"\nauto = true\ndo.LAMP = ${lamp}\ndo.HANG = ${hang}\n`;
    fs.writeFileSync(path.join(rig.folder, "lit.toml"), domain);
    await rig.startDaemon({ domain: "lit.toml" });
    await page.goto(`${rig.url}#skill=light`);
    await see(page, "Sensors working");
    await page.getByRole("button", { name: "LAMP" }).waitFor();
    await press(page, "New room");
    await press(page, "Record");
    const [since, letGo] = [Date.now(), await holdStick(page, 1, 0)];
    await eventually(() => rig.moves(since).length > 20);
    await letGo();
    await press(page, "LAMP");
    await eventually(() => rig.isLampLit);
    await inspect(page, "calling");
    await press(page, "Done");
    await see(page, "Do “LAMP”");
  });

  step("a call ends with the page that made it", async () => {
    await press(page, "HANG");
    await eventually(() => rig.requests === 1);
    await reopen(PHONE);
    // While one call lasts, another is refused.
    await eventually(() => rig.requests > 1 || press(page, "HANG"), "a second call");
  });
});
