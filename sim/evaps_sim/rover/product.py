"""evaps itself: it learns a skill from bags, and drives the rover with it."""

import contextlib
import json
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from random import Random

from ..bus import open_session
from ..client import Failure, Json, free_endpoint
from . import messages
from .link import Link, real_time
from .people import Commands
from .physics import REST, Rover
from .room import Room
from .sensors import Sensors
from .teaching import EPOCH, TICK_NANOSECONDS
from .trials import Trial

_CONFIG = """format = 1
robot = "rover"
domain = "auto"
state_dir = "state"
[zenoh]
mode = "client"
connect = ["{endpoint}"]
"""
_PATIENCE = 60.0
_IDLE_TICK = 0.025
_TICKS_TO_HALT = 5


@dataclass(frozen=True)
class Learned:
    program: Json | None
    """The best program of the result."""
    warnings: list[str]
    error: str | None

    @property
    def verified(self) -> bool:
        return bool(self.program and self.program["verified"])


def learn(evaps: Path, bags: Sequence[Path], domain: str = "auto") -> Learned:
    command = [str(evaps), "synth", *map(str, bags), "--domain", domain, "--json"]
    synth = subprocess.run(command, capture_output=True, text=True, check=False)
    try:
        result = json.loads(synth.stdout)
    except ValueError:
        return Learned(None, [], f"status {synth.returncode}: {_last_line(synth.stderr)}")
    error = result["error"]["message"] if "error" in result else None
    return Learned(next(iter(result.get("programs", [])), None), result.get("warnings", []), error)


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2]


@dataclass(frozen=True)
class Run:
    rover: Rover
    fault: str | None
    log: str
    status: int | None
    """What evaps exited with, unless it had to be stopped."""


@dataclass(frozen=True)
class Takeover:
    tick: int
    commands: Callable[[Rover], Commands]
    bag: Path
    """Where evaps is to record the correction."""


@dataclass(frozen=True)
class Track:
    """Where `evaps run` meets the rover, on loopback."""

    evaps: Path
    folder: Path
    link: Link

    def run(
        self,
        skill: str,
        trial: Trial,
        fitted: Collection[str],
        seed: str,
        lockstep: bool = True,
        frames_from: Room | None = None,
        takeover: Takeover | None = None,
    ) -> Run:
        """Runs a skill's text. In real time there is no `/clock`, as on a real robot."""
        rng = Random(seed)
        rover = Rover(trial.room, trial.start, rng)
        sensors = Sensors(rover, fitted, rng.getrandbits(32), frames_from)
        flags = ["--correction", str(takeover.bag)] if takeover else []
        with self._running(skill, flags) as process:
            drive = self._in_lockstep if lockstep else self._in_real_time
            person = takeover.commands(rover) if takeover else iter(())
            for _ in drive(process, rover, sensors):
                if takeover and len(rover.path) > takeover.tick:
                    if (command := next(person, None)) is None:
                        break
                    self.link.send([messages.twist(0, command, "/evaps/takeover")])
                elif trial.must_stop(rover):
                    break
            status = process.poll()
        log = (self.folder / "run.log").read_text(errors="replace")
        if status is not None:
            for _ in range(_TICKS_TO_HALT):
                rover.tick(REST)
        if status and not rover.touched:
            return Run(rover, f"status {status}: {_last_line(log)}", log, status)
        return Run(rover, trial.fault(rover, ended_itself=status == 0), log, status)

    @contextlib.contextmanager
    def _running(self, skill: str, flags: Sequence[str]) -> Iterator["subprocess.Popen[bytes]"]:
        (self.folder / "skill.txt").write_text(skill, encoding="utf-8")
        command = [str(self.evaps), "run", "skill.txt", "--drive", "--config", "evaps.toml", *flags]
        with (
            (self.folder / "run.log").open("wb") as log,
            subprocess.Popen(
                command, cwd=self.folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            ) as process,
        ):
            try:
                self.link.newest_command()
                yield process
            finally:
                process.send_signal(signal.SIGINT)
                try:
                    process.wait(timeout=10)
                except subprocess.TimeoutExpired:
                    process.kill()

    def _in_lockstep(
        self, process: "subprocess.Popen[bytes]", rover: Rover, sensors: Sensors
    ) -> Iterator[None]:
        """Each tick ends with `/clock`, and the next waits for the command that answers it."""
        link, clock = self.link, count(EPOCH, TICK_NANOSECONDS)
        command = None
        deadline = time.monotonic() + _PATIENCE
        # The rover stands still until evaps has connected and heard every sensor.
        while command is None and self._still_running(process, deadline):
            now = next(clock)
            link.send([*sensors.calibration(now), *sensors.read(now)])
            command = link.newest_command(_IDLE_TICK)
        while (late_answer := link.newest_command(_IDLE_TICK)) is not None:
            command = late_answer
        while command is not None:
            rover.tick(command)
            yield
            link.send(sensors.read(next(clock)))
            command, deadline = None, time.monotonic() + _PATIENCE
            while command is None and self._still_running(process, deadline):
                command = link.newest_command(0.01)

    def _in_real_time(
        self, process: "subprocess.Popen[bytes]", rover: Rover, sensors: Sensors
    ) -> Iterator[None]:
        for tick in real_time():
            if process.poll() is not None:
                return
            rover.tick(self.link.standing_command())
            yield
            now = time.time_ns()
            if tick % 5 == 0:
                self.link.send(sensors.calibration(now))
            self.link.send(sensors.read(now, clock=False))

    def _still_running(self, process: "subprocess.Popen[bytes]", deadline: float) -> bool:
        if time.monotonic() > deadline:
            log = (self.folder / "run.log").read_text(errors="replace")
            raise Failure(f"evaps run left /clock unanswered for {_PATIENCE:.0f} s\n{log}")
        return process.poll() is None


@contextlib.contextmanager
def track(evaps: Path) -> Iterator[Track]:
    endpoint = free_endpoint()
    with (
        tempfile.TemporaryDirectory(prefix="evaps-rover-") as folder,
        open_session(listen=[endpoint]) as session,
        Link(session) as link,
    ):
        (Path(folder) / "evaps.toml").write_text(_CONFIG.format(endpoint=endpoint))
        yield Track(evaps.resolve(), Path(folder), link)
