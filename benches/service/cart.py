"""A cart that drives at a wall, on the bridge's plain keys, and lessons to teach with it."""

import math
import time
from pathlib import Path

import numpy as np
import zenoh
import zstandard

from evaps_sim.client import Json
from evaps_sim.rover import messages
from evaps_sim.rover.link import Link
from evaps_sim.rover.physics import REST, Twist
from evaps_sim.rover.room import Pose

RELEASED = Path(__file__).resolve().parents[2] / "tests/released"
# The domain has no bundle, so a daemon starts quickly.
CONFIG = f"domain = '{RELEASED / 'domain-1.toml'}'\nprivacy.mode = 'drop'\nstate_dir = '{{}}'"

_TICK = 0.1
_FORWARD = Twist(0.2, 0)


def released_store() -> bytes:
    """A store of format 1."""
    with zstandard.open(RELEASED / "store-1.redb.zst") as file:
        return bytes(file.read())


def actions(example: Json) -> list[str]:
    return [step["action"] for step in example["steps"] if "action" in step]


class Cart:
    """With `clock` it publishes its own time and hurries; without, it keeps to the wall's."""

    def __init__(self, session: zenoh.Session, clock: bool, odometry: bool = True) -> None:
        self._link, self._clock, self._odometry = Link(session), clock, odometry
        self._pose, self._due, self._now = Pose(0, 0, 0), 0.0, 100 * messages.SECOND
        self.wall = 1000.0

    def sense(self, moving: Twist) -> None:
        """Moves for one tick, and publishes what it then senses."""
        x, y, heading = self._pose
        x += moving.linear * _TICK * math.cos(heading)
        y += moving.linear * _TICK * math.sin(heading)
        self._pose = Pose(x, y, heading + moving.angular * _TICK)
        if self._clock:
            self._now += round(_TICK * messages.SECOND)
        else:
            self._due = max(self._due, time.monotonic() - _TICK) + _TICK
            time.sleep(max(0, self._due - time.monotonic()))
            self._now = time.time_ns()
        ranges = np.full(36, min(self.wall - x, 5), np.float32)
        sent = [messages.scan(self._now, ranges, 0.05, 10)]
        sent += [messages.odometry(self._now, self._pose, moving)] * self._odometry
        self._link.send(sent + [messages.clock(self._now)] * self._clock)

    def drive(self, command: Twist, seconds: float) -> None:
        """As a person would."""
        for _ in range(round(seconds / _TICK)):
            self._link.send([messages.twist(self._now, command)])
            self.sense(command)

    def obey(self, seconds: float) -> None:
        for _ in range(round(seconds / _TICK)):
            self.sense(self._link.standing_command())

    def go_forward(self, steps: int) -> None:
        """So many times the released domain's FORWARD."""
        self.drive(_FORWARD, steps)
        self.drive(REST, 2 * _TICK)
