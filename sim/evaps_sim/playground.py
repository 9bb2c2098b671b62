"""Starts the simulated rover and a daemon with its page, until Ctrl-C."""

import argparse
import contextlib
import ctypes
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from .client import Failure, free_endpoint

_PR_SET_PDEATHSIG = 1
_PATIENCE_S = 120
_USUAL_PORT = 8450

Process = subprocess.Popen[bytes]


def _config(endpoint: str, listen: str, state: Path) -> str:
    return f"""\
format = 1
robot = "rover"
domain = "auto"
state_dir = {json.dumps(str(state), ensure_ascii=False)}
allow_motion = true

[zenoh]
mode = "client"
connect = ["{endpoint}"]

[sensing]
camera = "/camera/color/image_raw"

[web]
listen = "{listen}"
playground = "playground"
"""


@contextlib.contextmanager
def _child(command: Sequence[str | Path]) -> Iterator[Process]:
    """A process that ends with this one, even if this one is killed."""
    prctl = ctypes.CDLL(None).prctl
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        env={"EVAPS_LOG": "warn", **os.environ},
        start_new_session=True,
        preexec_fn=lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGTERM),
    ) as process:
        try:
            yield process
        finally:
            process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(timeout=10)
            process.kill()


def _free_port(host: str, wanted: int | None) -> int:
    """With no port asked for, the usual one or else any."""
    for port in (_USUAL_PORT, 0) if wanted is None else (wanted,):
        with contextlib.suppress(OSError, OverflowError), socket.create_server((host, port)) as it:
            return int(it.getsockname()[1])
    raise Failure(f"cannot listen on port {wanted}; choose another with --port")


def _await_page(port: int, daemon: Process) -> None:
    deadline = time.monotonic() + _PATIENCE_S
    while daemon.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.1)
    raise Failure("the daemon did not start")


def _play(arguments: argparse.Namespace, folder: Path) -> None:
    host = "0.0.0.0" if arguments.phone else "127.0.0.1"
    endpoint, port = free_endpoint(), _free_port(host, arguments.port)
    file = folder / "evaps.toml"
    state = (arguments.state or folder / "state").resolve()
    file.write_text(_config(endpoint, f"{host}:{port}", state))
    serve_rover = ["-m", "evaps_sim.rover", "serve", "--listen", endpoint]
    with _child([sys.executable, *serve_rover, "--seed", str(arguments.seed)]) as rover:
        if not any(line.startswith(b"ready") for line in rover.stdout or ()):
            raise Failure("the rover did not start")
        with _child([arguments.evaps, "serve", "--config", file]) as daemon:
            _await_page(port, daemon)
            links = subprocess.check_output([arguments.evaps, "page", "--config", file], text=True)
            print(f"\nThe playground is open. Ctrl-C ends it.\n\n{links}", flush=True)
            ended, _ = os.wait()
            raise Failure(f"the {'rover' if ended == rover.pid else 'daemon'} has ended")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m evaps_sim.playground", description=__doc__)
    parser.add_argument("--evaps", type=Path, required=True, help="the program")
    parser.add_argument("--phone", action="store_true", help="listen on the network, with a secret")
    parser.add_argument("--port", type=int, help=f"by default {_USUAL_PORT}, if that is free")
    parser.add_argument("--state", type=Path, metavar="FOLDER", help="keep the skills here")
    parser.add_argument("--seed", type=int, default=0, help="chooses the rooms")
    arguments = parser.parse_args()
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    try:
        with tempfile.TemporaryDirectory(prefix="evaps-playground-") as folder:
            _play(arguments, Path(folder))
    except (Failure, OSError, subprocess.CalledProcessError) as failure:
        print(f"error: {failure}", file=sys.stderr)
        return 3
    except KeyboardInterrupt:
        pass
    return 0


if __name__ == "__main__":
    sys.exit(main())
