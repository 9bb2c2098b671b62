// Whom the daemon's web front lets in, and its limits. These need no browser.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import https from "node:https";
import net from "node:net";
import path from "node:path";
import { text } from "node:stream/consumers";
import { after, describe, test } from "node:test";

import WebSocket from "ws";

import { EVAPS, Rig, eventually, onPath, unless } from "./rig.js";

const PLACES = ["", "main.js", "api/skills", "api/skill?skill=a", "api/stop", "live"];

describe("the web front", () => {
  const rig = new Rig();
  after(() => rig.close());

  async function ask(place, { body, ...options } = {}, url = rig.url) {
    const request = (url.startsWith("https") ? https : http).request(url + place, {
      agent: false,
      ...options,
    });
    const [response] = await once(request.end(body), "response");
    return { status: response.statusCode, headers: response.headers, text: await text(response) };
  }
  const link = () => execFileSync(EVAPS, ["page", "--config", rig.config], { encoding: "utf8" });
  const socket = (options) => new WebSocket(`${rig.url.replace("http", "ws")}live`, options);
  const refusal = async (options) => (await once(socket(options), "error"))[0].message;

  test("on loopback it needs no secret, and refuses other sites and host names", async () => {
    await rig.startDaemon({ motion: false, web: "web.upload_mib = 1" });
    assert.equal(link(), `${rig.url}\n`);
    assert.equal((await ask("api/skills", { headers: { host: "localhost" } })).text, "[]");
    const foreign = [
      { host: "other.test" },
      { origin: "http://other.test" },
      { origin: "http://127.0.0.1:1" },
      { origin: "null" },
    ];
    for (const headers of foreign) {
      for (const place of PLACES) assert.equal((await ask(place, { headers })).status, 403, place);
      assert.match(await refusal({ headers }), /403/);
    }
    assert.equal(
      (await ask("api/skills", { headers: { "sec-fetch-site": "cross-site" } })).status,
      403,
    );
    assert.match((await ask("")).headers["content-security-policy"], /frame-ancestors 'none'/);
  });

  test("without allow_motion, the socket refuses to drive", async () => {
    const viewer = socket();
    const { stamp } = JSON.parse((await once(viewer, "message"))[0]);
    let [seen, error] = [stamp];
    viewer.on("message", (data) => {
      const message = JSON.parse(data);
      [seen, error] = [message.stamp ?? seen, message.error ?? error];
      viewer.send(JSON.stringify({ type: "got_frame" }));
    });
    await eventually(
      () => viewer.send(JSON.stringify({ type: "drive", forward: 1, left: 0, seen })) ?? error,
    );
    assert.match(error.message, /allow_motion/);
    viewer.terminate();
  });

  test("a stalled viewer is sent little, and holds up nobody", async () => {
    const counts = [0, 0];
    const viewers = counts.map((_, index) => socket().on("message", () => counts[index]++));
    viewers[1].on("message", () => viewers[1].send(JSON.stringify({ type: "got_frame" })));
    await eventually(() => counts[1] > 10);
    assert.ok(counts[0] <= 3, `${counts}`);
    viewers.forEach((viewer) => viewer.terminate());
  });

  test("uploads, viewers and rates have limits, but Stop has none", async () => {
    const large = { method: "POST", headers: { "content-length": 2 << 20 } };
    assert.match((await ask("api/bag?skill=a&name=a.mcap", large)).text, /a\.mcap is over 1 MiB/);

    const viewers = Array.from({ length: 17 }, () => socket());
    const outcomes = await Promise.allSettled(viewers.map((viewer) => once(viewer, "open")));
    assert.ok(outcomes.some(({ reason }) => /409/.test(reason?.message)));
    const flooder = viewers[outcomes.findIndex(({ status }) => status === "fulfilled")];
    for (let count = 0; count < 5000; count++) flooder.send(JSON.stringify({ type: "release" }));
    await once(
      flooder.on("error", () => {}),
      "close",
    );
    viewers.forEach((viewer) => viewer.terminate());

    // In one write, since a client that awaits each answer may be too slow to meet the limit.
    const burst = (line, count) => {
      const head = `${line} HTTP/1.1\r\nhost: localhost\r\n`;
      const connection = net.connect(rig.port, "127.0.0.1");
      connection.write(`${head}\r\n`.repeat(count - 1) + `${head}connection: close\r\n\r\n`);
      return text(connection);
    };
    await eventually(async () => (await burst("HEAD /icon.svg", 1000)).includes("HTTP/1.1 429"));
    assert.equal((await burst("POST /api/stop", 200)).match(/HTTP\/1.1 204/g).length, 200);
  });

  test("off loopback, nothing is read or moved without the secret", async () => {
    await rig.startDaemon({ host: "0.0.0.0" });
    const printed = link();
    const [, secret] = printed.match(/\?secret=(\w{32})\n/);
    assert.ok(printed.includes("█") && !rig.log.includes(secret));
    assert.equal(fs.statSync(path.join(rig.folder, "state/web-secret")).mode & 0o077, 0);
    for (const headers of [
      {},
      { cookie: `evaps-${rig.port}=${"0".repeat(32)}` },
      { authorization: "Bearer " },
    ]) {
      for (const place of PLACES) assert.equal((await ask(place, { headers })).status, 401, place);
      assert.match(await refusal({ headers }), /401/);
    }
    const [cookie] = (await ask(`?secret=${secret}`)).headers["set-cookie"][0].split(";");
    await rig.startDaemon({ host: "0.0.0.0" });
    assert.equal((await ask("api/skills", { headers: { cookie } })).status, 200);
  });

  test(
    "TLS serves a named host",
    { skip: unless(onPath("openssl"), "there is no openssl") },
    async () => {
      const request =
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=rover.test -keyout key.pem -out own.pem";
      execFileSync("openssl", request.split(" "), { cwd: rig.folder, stdio: "ignore" });
      await rig.startDaemon({
        web: 'web.certificate = "own.pem"\nweb.key = "key.pem"\nweb.hosts = ["rover.test"]',
      });
      const [, query] = link().match(/https:\/\/rover\.test:\d+\/(.*)/);
      const options = {
        ca: fs.readFileSync(path.join(rig.folder, "own.pem")),
        headers: { host: "rover.test" },
      };
      const { status, headers } = await ask(query, options, rig.url.replace("http", "https"));
      assert.equal(status, 200);
      assert.match(headers["set-cookie"][0], /HttpOnly.*Secure/);
      await assert.rejects(
        rig.startDaemon({ web: 'web.certificate = "key.pem"\nweb.key = "key.pem"' }),
        /web\.certificate/,
      );
    },
  );
});
