"""Cuts the link to the robot at random moments of teaching and of running, and restores it."""

import contextlib
import json
import random
import socket
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import zenoh
from cart import Cart, actions
from rig import Daemon, arguments, expect, serving, session_of

from evaps_sim.client import started, wait_for
from evaps_sim.rover import messages
from evaps_sim.rover.physics import REST, Twist

_DOMAIN = """format = 1
name = "cart"
actions = ["FORWARD", "TURN_LEFT"]
percepts = ["front clear"]
sense."front clear" = { scan = "/scan", angles = [-20, 20], farther_than = 0.6 }
drive.topic = "/cmd_vel"
drive.actions.FORWARD = { linear = 0.4, seconds = 1.0 }
drive.actions.TURN_LEFT = { angular = 0.8, seconds = 1.0 }
"""
_COMMANDS = {"FORWARD": Twist(0.4, 0), "TURN_LEFT": Twist(0, 0.8)}
_LESSON = ["FORWARD", "FORWARD", "TURN_LEFT", "TURN_LEFT"]
_CLEAR = [True, True, False, False, False]
_WALL = 1.25
# Seconds after which a base halts if no command follows.
_BASE_TIMEOUT = 0.5
_LONGEST_CUT = 3.0


class Cable:
    """A TCP link on loopback. Pulled, it closes its connections; mute, it holds their bytes."""

    def __init__(self, far_endpoint: str) -> None:
        self._far = ("127.0.0.1", int(far_endpoint.rpartition(":")[2]))
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.endpoint = f"tcp/127.0.0.1:{self._listener.getsockname()[1]}"
        self._sockets: list[socket.socket] = []
        self._is_pulled, self._carries = False, threading.Event()
        self._carries.set()
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self, is_pulled: bool, seconds: float) -> None:
        if is_pulled:
            self._is_pulled = True
            self._hang_up()
        else:
            self._carries.clear()
        time.sleep(seconds)
        self._is_pulled = False
        self._carries.set()

    def close(self) -> None:
        self._sockets.append(self._listener)
        self._hang_up()

    def _hang_up(self) -> None:
        while self._sockets:
            with contextlib.suppress(OSError), self._sockets.pop() as end:
                end.shutdown(socket.SHUT_RDWR)

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while near := self._listener.accept()[0]:
                if self._is_pulled:
                    near.close()
                    continue
                far = socket.create_connection(self._far)
                self._sockets += [near, far]
                for ends in [(near, far), (far, near)]:
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source: socket.socket, target: socket.socket) -> None:
        with contextlib.suppress(OSError):
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 14):
                self._carries.wait()
                target.sendall(data)
            target.shutdown(socket.SHUT_RDWR)


@contextlib.contextmanager
def reserved_endpoint() -> Iterator[str]:
    """A port that stays bound, so that another trial's connection is not given it."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield f"tcp/127.0.0.1:{holder.getsockname()[1]}"


class Trial(NamedTuple):
    evaps: Path
    folder: Path
    config: str
    robot: zenoh.Session
    has_odometry: bool
    cut: threading.Timer
    """Cuts the link some time after it is started, and ends once the link is back."""


@contextlib.contextmanager
def lesson(trial: Trial, verdict: list[str]) -> Iterator[Daemon]:
    """The block shows the lesson. What was stored of it is then judged."""
    with serving(trial.evaps, trial.config) as process:
        served = Daemon(process, trial.robot)
        wait_for(trial.robot, served.key("status"), process)
        yield served
        trial.cut.join()
        wait_for(trial.robot, served.key("status"), process)
        served.ask("teach", {"command": "end"})
        stored = served.ask("teach", {"command": "task", "skill": "s"}).get("examples", [])
    read = [(actions(one), [bool(step["percepts"]) for step in one["steps"]]) for one in stored]
    right = read == [(_LESSON, _CLEAR)]
    verdict.append("refused" if not read else "right" if right else f"WRONG: stored {read}")


def teach_by_name(trial: Trial) -> str:
    verdict: list[str] = []
    with lesson(trial, verdict) as served:
        served.ask("teach", {"command": "begin", "skill": "s"})
        trial.cut.start()
        for action, is_clear in zip(_LESSON, _CLEAR, strict=False):
            served.put(
                "step", json.dumps({"percepts": ["front clear"] * is_clear, "action": action})
            )
            time.sleep(1)
        served.put("percepts", "[]")
    return verdict[0]


def teach_by_driving(trial: Trial) -> str:
    verdict: list[str] = []
    with lesson(trial, verdict) as served:
        cart = Cart(trial.robot, clock=False, odometry=trial.has_odometry)
        cart.wall = _WALL
        cart.drive(REST, 1)
        served.ask("teach", {"command": "begin", "skill": "s"})
        trial.cut.start()
        for action in _LESSON:
            cart.drive(_COMMANDS[action], 1)
        cart.drive(REST, 0.3)
        while trial.cut.is_alive():
            cart.drive(REST, 0.3)
    return verdict[0]


def run(trial: Trial) -> str:
    heard: list[tuple[float, Twist]] = []

    def hear(sample: zenoh.Sample) -> None:
        heard.append((time.monotonic(), messages.read_twist(sample.payload.to_bytes()) or REST))
        if len(heard) == 1:
            trial.cut.start()

    listing, config = trial.folder / "listing.txt", trial.folder / "evaps.toml"
    listing.write_text("REPEAT 2:\n  IF front clear:\n    FORWARD\n  TURN_LEFT\n")
    config.write_text(f"format = 1\n{trial.config}")
    command = [str(trial.evaps), "run", str(listing), "--drive", "--config", str(config)]
    cart = Cart(trial.robot, clock=False, odometry=trial.has_odometry)
    with (
        trial.robot.declare_subscriber("cmd_vel", hear),
        tempfile.TemporaryFile() as log,
        started(command, log) as process,
    ):
        while process.poll() is None or trial.cut.is_alive():
            is_held = heard and time.monotonic() - heard[-1][0] < _BASE_TIMEOUT
            cart.sense(heard[-1][1] if is_held else REST)
        time.sleep(0.3)
    if not heard or heard[-1][1] != REST:
        return f"WRONG: status {process.returncode}, and the last command was {heard[-1:]}"
    if process.returncode:
        return "stopped" if process.returncode == 3 else f"WRONG: status {process.returncode}"
    spans = [(min(end - start, _BASE_TIMEOUT), it) for (start, it), (end, _) in pairwise(heard)]
    steps = [
        sum(span * it[axis] for span, it in spans) / size for axis, size in enumerate((0.4, 0.8))
    ]
    is_whole = all(round(count) == 2 for count in steps)
    return "right" if is_whole else f"WRONG: status 0 after {steps[0]:.1f} and {steps[1]:.1f} steps"


_KINDS: list[Callable[[Trial], str]] = [teach_by_name, teach_by_driving, run, run, teach_by_driving]


def attempt(evaps: Path, number: int) -> str:
    rng, kind = random.Random(number), _KINDS[number % len(_KINDS)]
    is_pulled, has_odometry = rng.random() < 0.5, rng.random() < 0.5
    moment, seconds = rng.uniform(0, len(_LESSON)), rng.uniform(0.05, _LONGEST_CUT)
    with (
        tempfile.TemporaryDirectory(prefix="evaps-cuts-") as name,
        reserved_endpoint() as endpoint,
        session_of("router", listen=[endpoint]) as robot,
        contextlib.closing(Cable(endpoint)) as cable,
    ):
        Path(name, "cart.toml").write_text(_DOMAIN)
        config = (
            f"robot = 'r1'\ndomain = '{name}/cart.toml'\nstate_dir = '{name}'\n"
            f"privacy.mode = 'drop'\nzenoh.mode = 'client'\nzenoh.listen = []\n"
            f"zenoh.connect = ['{cable.endpoint}']"
        )
        cut = threading.Timer(moment, cable.cut, [is_pulled, seconds])
        verdict = kind(Trial(evaps, Path(name), config, robot, has_odometry, cut))
    if verdict.startswith("WRONG"):
        how = f"{'pulled' if is_pulled else 'mute'} at {moment:.2f} s for {seconds:.2f} s"
        print(f"{number}, {kind.__name__}, {how}, odometry {has_odometry}: {verdict}", flush=True)
    return f"{kind.__name__} {verdict.partition(':')[0]}"


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--cuts", type=int, default=200)
    parser.add_argument("--at-once", type=int, default=10, help="each mostly waits")
    options = parser.parse_args()
    with ThreadPoolExecutor(options.at_once) as pool:
        verdicts = Counter(pool.map(attempt, [options.evaps] * options.cuts, range(options.cuts)))
    is_right = not any("WRONG" in verdict for verdict in verdicts)
    expect(is_right, f"{options.cuts} cuts: {dict(sorted(verdicts.items()))}")


if __name__ == "__main__":
    main()
