// The live socket. It comes back by itself, and is closed while the page is out of sight.

import { showPicture } from "./stage.js";
import { store, update } from "./store.js";
import { toast } from "./toast.js";
import { sentence } from "./words.js";

const RETRY_MS = 700;
/** Frames come ten times a second, so after this long the link is taken for lost. */
const SILENCE_MS = 3000;

/** @type {WebSocket | null} */
let socket = null;
let timer = 0;

export function startLink() {
  document.addEventListener("visibilitychange", () =>
    document.hidden ? hangUp("connecting") : connect(),
  );
  addEventListener("pagehide", () => hangUp("connecting"));
  connect();
}

/** @param {string} type @param {object} fields */
export function send(type, fields = {}) {
  if (socket?.readyState === WebSocket.OPEN) socket.send(JSON.stringify({ type, ...fields }));
}

function connect() {
  if (socket || document.hidden) return;
  const address = new URL("live", location.href);
  address.protocol = address.protocol.replace("http", "ws");
  socket = new WebSocket(address);
  socket.onmessage = hear;
  socket.onclose = lose;
  expectMore();
}

function expectMore() {
  clearTimeout(timer);
  timer = setTimeout(lose, SILENCE_MS);
}

/** @param {MessageEvent<Blob | string>} event */
function hear({ data }) {
  expectMore();
  if (data instanceof Blob) {
    showPicture(data).then(() => send("got_picture"));
    return;
  }
  const message = JSON.parse(data);
  if (message.error) return toast(sentence(message.error.message), { isError: true });
  send("got_frame");
  update({ frame: message, link: "live" });
}

/** The daemon stops whatever this page was driving or running. @param {typeof store.link} link */
function hangUp(link) {
  clearTimeout(timer);
  if (socket) socket.onmessage = socket.onclose = null;
  socket?.close();
  socket = null;
  update({ link });
}

function lose() {
  hangUp(store.link === "locked" ? "locked" : "lost");
  timer = setTimeout(connect, RETRY_MS);
  // A socket does not tell why it was refused.
  fetch("icon.svg", { method: "HEAD", signal: AbortSignal.timeout(SILENCE_MS) }).then(
    ({ status }) => status === 401 && update({ link: "locked" }),
    () => {},
  );
}
