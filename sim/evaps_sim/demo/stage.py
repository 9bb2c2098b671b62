"""ViZDoom and the daemon, side by side on loopback."""

import contextlib
import json
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import zenoh

from ..bus import open_session
from ..client import WORLD, Failure, Json, ask, free_endpoint, started, started_world, wait_for

ROBOT = "demo"
_DID_NOT_END = 1
_CONFIG = """
format = 1
robot = "{robot}"
domain = "vizdoom"
state_dir = "state"
world = "{world}"
[zenoh]
listen = ["{listen}"]
connect = ["{connect}"]
"""


@dataclass(frozen=True)
class Stage:
    session: zenoh.Session
    evaps: Path
    folder: Path
    world_endpoint: str
    daemon_endpoint: str
    status: Json

    def ask(self, key: str, request: Json) -> Json:
        reply = ask(self.session, key, request)
        if reply is None:
            raise Failure(f"nothing answered at {key}")
        if "error" in reply:
            raise Failure(f"{key}: {reply['error']['message']}")
        return reply

    def percepts_at_start(self, scene: Json) -> list[str]:
        return list(self.ask(f"{WORLD}/reset", {"scene": scene, "pictures": False})["percepts"])

    def run(self, program: str, scene: Json) -> Json | None:
        """The program's `actions`, `start` and `end`; None if it does not come to an end."""
        file = self.folder / "program.txt"
        file.write_text(program)
        command = [str(self.evaps), "run", str(file), "--scene", json.dumps(scene), "--json"]
        command += ["--world", WORLD, "--connect", self.world_endpoint]
        run = subprocess.run(command, capture_output=True, text=True, check=False)
        if run.returncode == _DID_NOT_END:
            return None
        if run.returncode != 0:
            raise Failure(f"evaps run ended with status {run.returncode}: {run.stderr.strip()}")
        trace: Json = json.loads(run.stdout)
        return trace


@contextlib.contextmanager
def set_up(evaps: Path) -> Iterator[Stage]:
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="evaps-demo-")))
        connect = free_endpoint()
        world = stack.enter_context(started_world(connect))

        listen = free_endpoint()
        config, log = folder / "evaps.toml", folder / "daemon.log"
        config.write_text(_CONFIG.format(robot=ROBOT, world=WORLD, listen=listen, connect=connect))
        serve = [str(evaps.resolve()), "serve", "--config", str(config)]
        daemon = stack.enter_context(started(serve, stack.enter_context(log.open("wb"))))

        session = stack.enter_context(open_session(connect=[connect, listen]))
        wait_for(session, f"{WORLD}/reset", world)
        try:
            status = wait_for(session, f"evaps/{ROBOT}/status", daemon)
        except Failure as failure:
            raise Failure(f"{failure}\n{log.read_text(errors='replace')}") from None
        yield Stage(session, evaps.resolve(), folder, connect, listen, status)
