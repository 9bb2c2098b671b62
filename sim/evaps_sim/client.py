"""The asking side of a query, and processes on loopback to ask."""

import contextlib
import json
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from typing import IO, Any

import zenoh

Json = dict[str, Any]
WORLD = "worlds/doom"
_PATIENCE_S = 60.0


class Failure(Exception):
    """Something that the user can be told of in one line."""


def free_endpoint() -> str:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"tcp/127.0.0.1:{probe.getsockname()[1]}"


def ask(session: zenoh.Session, key: str, request: Json | bytes) -> Json | None:
    """The reply, which may be the failure reply; None if nobody answers at `key`."""
    payload = request if isinstance(request, bytes) else json.dumps(request)
    for reply in session.get(key, payload=payload, timeout=_PATIENCE_S):
        if reply.ok:
            answer: Json = json.loads(reply.ok.payload.to_bytes())
            return answer
    return None


def wait_for(session: zenoh.Session, key: str, server: "subprocess.Popen[bytes]") -> Json:
    """The first reply to an empty query."""
    deadline = time.monotonic() + _PATIENCE_S
    while (reply := ask(session, key, b"")) is None:
        if server.poll() is not None:
            raise Failure(f"the server of {key} ended with status {server.returncode}")
        if time.monotonic() > deadline:
            raise Failure(f"nothing answered at {key} within {_PATIENCE_S:.0f} s")
        time.sleep(0.05)
    return reply


@contextlib.contextmanager
def started(
    command: Sequence[str], stderr: IO[bytes] | None = None
) -> Iterator["subprocess.Popen[bytes]"]:
    """A process that is stopped when the block ends."""
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=stderr) as process:
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(timeout=10)
            except subprocess.TimeoutExpired:
                process.kill()


@contextlib.contextmanager
def started_world(endpoint: str) -> Iterator["subprocess.Popen[bytes]"]:
    """ViZDoom at WORLD, ready to answer."""
    flags = ["--key", WORLD, "--listen", endpoint, "--exit-with-stdin"]
    with started([sys.executable, "-m", "evaps_sim", *flags]) as process:
        if not any(line.startswith(b"ready") for line in process.stdout or ()):
            raise Failure(f"ViZDoom ended with status {process.wait()} before it was ready")
        yield process
