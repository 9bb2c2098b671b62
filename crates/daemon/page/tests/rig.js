// A real rover and a real daemon on loopback, for the tests and the benchmark.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import net from "node:net";
import os from "node:os";
import path from "node:path";
import readline from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

export const ROOT = fileURLToPath(new URL("../../../../", import.meta.url));
export const EVAPS = process.env.EVAPS ?? path.join(ROOT, "target/debug/evaps");
export const PATIENCE_MS = 120_000;
const PYTHON = path.join(ROOT, ".venv/bin/python");
const env = { ...process.env, PYTHONPATH: path.join(ROOT, "sim") };

/** A reason to skip, for node:test. Under EVAPS_NO_SKIP=1 it is a failure. */
export function unless(isThere, reason) {
  if (!isThere && process.env.EVAPS_NO_SKIP === "1") throw new Error(reason);
  return !isThere && reason;
}

export function onPath(...names) {
  const folders = process.env.PATH.split(":");
  return names.flatMap((name) => folders.map((it) => path.resolve(it, name))).find(fs.existsSync);
}

/** The first truthy result of `check`. */
export async function eventually(check, what = String(check)) {
  const deadline = Date.now() + PATIENCE_MS;
  for (;;) {
    const result = await check();
    if (result) return result;
    if (Date.now() > deadline) throw new Error(`never happened: ${what}`);
    await sleep(50);
  }
}

async function listening(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return server.address().port;
}

async function freePort() {
  const server = net.createServer();
  const port = await listening(server);
  await once(server.close(), "close");
  return port;
}

export class Rig {
  folder = fs.mkdtempSync(path.join(os.tmpdir(), "evaps-page-"));
  config = path.join(this.folder, "evaps.toml");
  /** What was heard on the command topic: `{time, twist}`. */
  commands = [];
  isLampLit = false;
  #children = [];

  constructor() {
    process.on("exit", () => this.close());
  }

  close() {
    this.#children.forEach((child) => child.kill("SIGKILL"));
    fs.rmSync(this.folder, { recursive: true, force: true });
  }

  async #python(args, hear = () => {}) {
    const child = spawn(PYTHON, args, { env, stdio: ["pipe", "pipe", "inherit"] });
    this.#children.push(child);
    await new Promise((ready, fail) => {
      child.on("exit", () => fail(new Error(`${args.join(" ")} has ended`)));
      const lines = readline.createInterface(child.stdout);
      lines.on("line", (line) => (line === "ready" ? ready() : hear(line)));
    });
    return child;
  }

  /** `photo` is published on /photo/compressed. */
  async startRover(photo) {
    this.endpoint = `tcp/127.0.0.1:${await freePort()}`;
    const serve = ["serve", "--listen", this.endpoint, "--seed", "1", "--exit-with-stdin"];
    this.rover = await this.#python(["-m", "evaps_sim.rover", ...serve]);
    const probe = [fileURLToPath(new URL("probe.py", import.meta.url)), this.endpoint];
    await this.#python(probe.concat(photo ?? []), (line) => {
      const heard = JSON.parse(line);
      if (heard.twist) this.commands.push(heard);
      else if (heard.requests) this.requests = heard.requests;
      else this.isLampLit = heard.lamp;
    });
  }

  recordBag(job, drives) {
    const bag = path.join(this.folder, `${job}.mcap`);
    const record = ["record", "--job", job, "--drives", String(drives), "--seed", "1", bag];
    execFileSync(PYTHON, ["-m", "evaps_sim.rover", ...record], { env });
    return bag;
  }

  /** A daemon that runs already is killed, and the new one has its port and its store. */
  async startDaemon({
    motion = true,
    host = "127.0.0.1",
    web = "",
    domain = "auto",
    camera = "/camera/color/image_raw",
  } = {}) {
    await this.killDaemon();
    this.port ??= await freePort();
    this.url = `http://127.0.0.1:${this.port}/`;
    const bus = this.endpoint
      ? `zenoh = { mode = "client", connect = ["${this.endpoint}"] }\nweb.playground = "playground"`
      : "zenoh.listen = []";
    fs.writeFileSync(
      this.config,
      `format = 1\nrobot = "rover"\ndomain = "${domain}"\nallow_motion = ${motion}\n${bus}\n` +
        `sensing.camera = "${camera}"\nweb.listen = "${host}:${this.port}"\n${web}\n`,
    );
    const daemon = spawn(EVAPS, ["serve", "--config", this.config], {
      stdio: ["ignore", "ignore", "pipe"],
    });
    this.#children.push((this.daemon = daemon));
    this.log = "";
    daemon.stderr.on("data", (text) => (this.log += text));
    await eventually(() => {
      if (daemon.exitCode !== null) throw new Error(`the daemon has ended: ${this.log}`);
      return this.log.includes("the page is at");
    });
  }

  async killDaemon() {
    if (this.daemon?.kill("SIGKILL")) await once(this.daemon, "exit");
  }

  /** The commands since a time that ask for motion. */
  moves(since = 0) {
    return this.commands.filter(
      ({ time, twist }) => time >= since && twist.some((speed) => speed !== 0),
    );
  }

  /** Waits for a second with no motion asked for, after a command to stand still. */
  standstill() {
    const isStill = () => this.commands.at(-1)?.twist.every((speed) => speed === 0);
    return eventually(
      () => isStill() && this.moves(Date.now() - 1000).length === 0,
      "a standstill",
    );
  }

  /** A way to the page that can be cut as a radio link is: with neither side told. */
  async link() {
    const sockets = [];
    const server = net.createServer({ noDelay: true }, (near) => {
      const far = net.connect({ port: this.port, host: "127.0.0.1", noDelay: true });
      near.pipe(far).pipe(near);
      sockets.push(...[near, far].map((socket) => socket.on("error", () => {}).unref()));
    });
    const url = `http://127.0.0.1:${await listening(server.unref())}/`;
    return {
      url,
      cut: () => sockets.forEach((it) => it.pause()),
      mend: () => sockets.forEach((it) => it.resume()),
    };
  }
}
