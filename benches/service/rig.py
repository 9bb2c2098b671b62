"""A daemon on loopback, and a client for it."""

import argparse
import contextlib
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import zenoh

from evaps_sim.client import Json, ask, free_endpoint, started, wait_for


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("evaps", type=Path, help="the program, built with optimization")
    return parser


def expect(holds: object, claim: str) -> None:
    if not holds:
        sys.exit(f"FAILED: {claim}")
    print(f"ok: {claim}", flush=True)


def session_of(mode: str, listen: Sequence[str] = (), connect: Sequence[str] = ()) -> zenoh.Session:
    config = zenoh.Config()
    settings = {
        "mode": mode,
        "listen/endpoints": list(listen),
        "connect/endpoints": list(connect),
        "connect/timeout_ms": 60_000,
        "connect/retry": {"period_init_ms": 20, "period_max_ms": 20, "period_increase_factor": 1},
        "scouting/multicast/enabled": False,
        "transport/shared_memory/enabled": False,
    }
    for key, value in settings.items():
        config.insert_json5(key, json.dumps(value))
    return zenoh.open(config)


def shown(*actions: str) -> Json:
    """A task of one demonstration in which nothing is seen."""
    steps = [{"percepts": [], "action": action} for action in actions]
    return {"format": 1, "examples": [{"steps": [*steps, {"percepts": []}]}]}


def best(result: Json | None) -> str | None:
    programs = (result or {}).get("programs")
    return str(programs[0]["text"]) if programs and programs[0]["verified"] else None


@dataclass(frozen=True)
class Daemon:
    process: "subprocess.Popen[bytes]"
    session: zenoh.Session
    robot: str = "r1"

    def key(self, name: str) -> str:
        return f"evaps/{self.robot}/{name}"

    def ask(self, name: str, request: Json | bytes = b"") -> Json:
        """Empty if nothing answers."""
        return ask(self.session, self.key(name), request) or {}

    def put(self, name: str, payload: str | bytes) -> None:
        self.session.put(self.key(name), payload, congestion_control=zenoh.CongestionControl.BLOCK)

    def cpu_seconds(self) -> float:
        """Threads that have ended count too."""
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def megabytes(self, field: str = "VmRSS") -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.findall(rf"{field}:\s*(\d+)", status)[0]) * 1024 / 1e6


@contextlib.contextmanager
def serving(
    evaps: Path, config: str, prefix: Sequence[str] = ()
) -> Iterator["subprocess.Popen[bytes]"]:
    """`evaps serve`. Its log is shown if the block fails."""
    with tempfile.TemporaryDirectory(prefix="evaps-bench-") as folder:
        file, log = Path(folder, "evaps.toml"), Path(folder, "log")
        file.write_text(f"format = 1\n{config}")
        command = [*prefix, str(evaps), "serve", "--config", str(file)]
        try:
            with log.open("wb") as stderr, started(command, stderr) as process:
                yield process
        except BaseException:
            print(log.read_text(errors="replace")[-3000:], file=sys.stderr)
            raise


@contextlib.contextmanager
def daemon(evaps: Path, config: str = "", prefix: Sequence[str] = ()) -> Iterator[Daemon]:
    endpoint = free_endpoint()
    with (
        serving(evaps, f"robot = 'r1'\nzenoh.listen = ['{endpoint}']\n{config}", prefix) as process,
        session_of("client", connect=[endpoint]) as session,
    ):
        wait_for(session, "evaps/r1/status", process)
        yield Daemon(process, session)
