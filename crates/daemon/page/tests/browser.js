// Chromium, and what a person does with it.

import assert from "node:assert/strict";
import path from "node:path";

import axe from "axe-core";
import { chromium } from "playwright-core";

import { PATIENCE_MS, onPath } from "./rig.js";

export const CHROMIUM =
  process.env.CHROMIUM ?? onPath("chromium", "chromium-browser", "google-chrome");
export const PHONE = {
  viewport: { width: 390, height: 780 },
  hasTouch: true,
  isMobile: true,
  colorScheme: "dark",
};
export const LAPTOP = { viewport: { width: 1280, height: 800 }, colorScheme: "light" };

export const launch = () =>
  chromium.launch({
    executablePath: CHROMIUM,
    args: ["--disable-gpu", "--disable-quic"],
    timeout: PATIENCE_MS,
  });

/** A tab of its own. Its `faults` gather errors in its code, and requests to anywhere else. */
export async function open(browser, url, device) {
  const page = await browser.newPage(device);
  page.setDefaultTimeout(PATIENCE_MS);
  page.faults = [];
  page.on("pageerror", (error) => page.faults.push(error.stack));
  page.on(
    "console",
    (message) =>
      message.text().includes("Content Security Policy") && page.faults.push(message.text()),
  );
  page.on(
    "request",
    (request) =>
      new URL(request.url()).origin === new URL(url).origin || page.faults.push(request.url()),
  );
  await page.goto(url);
  await page.locator('body[data-link="live"]').waitFor();
  return page;
}

export const press = (page, name) =>
  page.getByRole("button", { name, exact: true }).first().click();

export const see = (page, text) => page.getByText(text).filter({ visible: true }).first().waitFor();

/** Puts a finger or the mouse on the stick. The result lets go. */
export async function holdStick(page, forward, left) {
  await page.locator("#stick:not(.off)").waitFor();
  const box = await page.locator("#stick").boundingBox();
  const [x, y] = [
    box.x + box.width * (0.5 - 0.4 * left),
    box.y + box.height * (0.5 - 0.4 * forward),
  ];
  if (!(await page.evaluate(() => navigator.maxTouchPoints))) {
    await page.mouse.move(x, y);
    await page.mouse.down();
    return () => page.mouse.up();
  }
  const device = await page.context().newCDPSession(page);
  await device.send("Input.dispatchTouchEvent", { type: "touchStart", touchPoints: [{ x, y }] });
  return () => device.send("Input.dispatchTouchEvent", { type: "touchEnd", touchPoints: [] });
}

export async function chooseFile(page, name, file) {
  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), press(page, name)]);
  await chooser.setFiles(file);
}

/**
 * Checks what must hold in every state. With SCREENSHOTS naming a folder, it does so at both sizes,
 * in light and dark, and puts the pictures there.
 */
export async function inspect(page, name) {
  if (!process.env.SCREENSHOTS) return check(page, name);
  const own = page.viewportSize();
  for (const [size, { viewport }] of Object.entries({ phone: PHONE, laptop: LAPTOP })) {
    await page.setViewportSize(viewport);
    for (const colorScheme of ["light", "dark"]) {
      await page.emulateMedia({ colorScheme });
      const view = `${name}-${size}-${colorScheme}`;
      await page.screenshot({ path: path.join(process.env.SCREENSHOTS, `${view}.png`) });
      await check(page, view);
    }
  }
  await page.setViewportSize(own);
}

async function check(page, name) {
  const layout = await page.evaluate(() => {
    const { x, y, width, height } = document.querySelector("#stop").getBoundingClientRect();
    const wide = [...document.querySelectorAll("body, main, #panel")].filter(
      (it) => it.scrollWidth > it.clientWidth && it.clientWidth,
    );
    return {
      atStop: document.elementFromPoint(x + width / 2, y + height / 2)?.id,
      tooWide: wide.length,
    };
  });
  assert.deepEqual(layout, { atStop: "stop", tooWide: 0 }, name);
  if (!(await page.evaluate(() => "axe" in window))) await page.evaluate(axe.source);
  const { violations } = await page.evaluate(() =>
    window.axe.run({ resultTypes: ["violations"], preload: false }),
  );
  const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
  assert.deepEqual(
    serious.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html}`)),
    [],
    name,
  );
  assert.deepEqual(page.faults, [], name);
}
