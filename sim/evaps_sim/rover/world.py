"""The rover as a world: it moves in steps, through a cluttered room that a seed lays out."""

import math
from collections.abc import Collection
from functools import lru_cache
from random import Random
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..pictures import Picture
from ..simulator import Drawing, Observation
from . import messages
from .physics import RADIUS, REST, Rover, Twist
from .room import Block, Pose, Room, furniture, rectangle, walls
from .sensors import Sensors

# Each action's command, and the ticks for which it is given: 30 cm, 20 cm back, or 45 degrees.
ACTIONS = {
    "FORWARD": (Twist(linear=0.5), 6),
    "BACKWARD": (Twist(linear=-0.4), 5),
    "TURN_LEFT": (Twist(angular=math.pi / 2), 5),
    "TURN_RIGHT": (Twist(angular=-math.pi / 2), 5),
}
_TICKS_TO_STOP = 4

# Each percept's bearing in degrees, and the metres from the centre that must be free around it.
PERCEPTS = {"front clear": (0, 0.7), "left clear": (90, 0.6), "right clear": (-90, 0.6)}
_SECTOR = np.arange(-20, 21, 5)
_BEARINGS = np.radians([bearing + _SECTOR for bearing, _ in PERCEPTS.values()]).ravel()
_RAYS = np.stack([np.cos(_BEARINGS), np.sin(_BEARINGS), np.zeros_like(_BEARINGS)], axis=1)
_RAY_HEIGHT = 0.22

# config/domains/rover-world.toml gives the same bounds.
_MAP_ORIGIN, _MAP_CELL, _MAP_SIZE = (-3.2, -2.4), 0.04, (160, 120)
_FREE, _OCCUPIED, _UNKNOWN = 0, 100, -1

_FURNITURE_PER_SQUARE_METRE = 0.7
_LEAST_CLEARANCE = RADIUS + 0.05
_REMEMBERED_ROOMS, _REMEMBERED_STEPS = 256, 200_000


class Grid(NamedTuple):
    pixels: NDArray[np.int8]

    def to_cdr(self, sec: int, nanosec: int, frame_id: str) -> bytes:
        now = sec * messages.SECOND + nanosec
        return messages.occupancy_grid(now, frame_id, self.pixels, _MAP_ORIGIN, _MAP_CELL)


class Rooms:
    """Every step begins and ends at rest, so the seed and the actions alone decide it."""

    actions = ACTIONS

    def __init__(self) -> None:
        self._seed = 0
        self._pose = Pose(0, 0, 0)

    def reset(self, seed: int, wanted: Collection[str] = ()) -> Observation:
        self._seed, self._pose = seed, _scene(seed).start
        return self._observe(wanted)

    def step(self, action: str, wanted: Collection[str] = ()) -> Observation:
        self._pose = _moved(self._seed, self._pose, action)
        return self._observe(wanted)

    def _observe(self, wanted: Collection[str]) -> Observation:
        seed, pose = self._seed, self._pose
        drawn: dict[str, Drawing] = {}
        if "depth" in wanted:
            rng = _rng(seed, pose, "depth")
            rover = _scene(seed).rover
            rover.place(pose, rng)
            drawn["depth"] = Picture("16UC1", Sensors(rover, (), rng.getrandbits(32)).depth())
        if "map" in wanted:
            drawn["map"] = _map(seed)
        angle = round(math.degrees(pose.heading), 1) % 360
        state = {"x": round(pose.x, 3), "y": round(pose.y, 3), "angle": angle}
        return Observation(_percepts(seed, pose), state, drawn)


class _Scene(NamedTuple):
    half_size: tuple[float, float]
    rover: Rover
    start: Pose


@lru_cache(_REMEMBERED_ROOMS)
def _scene(seed: int) -> _Scene:
    rng = Random(seed)
    east, north = rng.uniform(1.8, 3.0), rng.uniform(1.4, 2.2)

    def anywhere() -> tuple[float, float]:
        return rng.uniform(-east, east), rng.uniform(-north, north)

    count = round(4 * east * north * _FURNITURE_PER_SQUARE_METRE)
    blocks = walls(rectangle(-east, -north, east, north))
    blocks += [furniture(rng, *anywhere()) for _ in range(count)]
    while True:
        start = Pose(*anywhere(), rng.uniform(0, math.tau))
        x, y = np.array([start.x]), np.array([start.y])
        if not any(_covers(block, x, y, _LEAST_CLEARANCE).any() for block in blocks):
            return _Scene((east, north), Rover(Room(blocks), start, rng), start)


def _covers(
    block: Block, x: NDArray[np.float64], y: NDArray[np.float64], margin: float
) -> NDArray[np.bool_]:
    cos, sin = math.cos(block.centre.heading), math.sin(block.centre.heading)
    x, y = x - block.centre.x, y - block.centre.y
    if block.round:
        return np.hypot(x, y) <= block.length / 2 + margin
    along, across = np.abs(x * cos + y * sin), np.abs(y * cos - x * sin)
    return (along <= block.length / 2 + margin) & (across <= block.width / 2 + margin)


def _rng(seed: int, pose: Pose, purpose: str) -> Random:
    return Random(f"{seed} {pose.x:.3f} {pose.y:.3f} {pose.heading:.3f} {purpose}")


@lru_cache(_REMEMBERED_STEPS)
def _moved(seed: int, pose: Pose, action: str) -> Pose:
    rover, (command, ticks) = _scene(seed).rover, ACTIONS[action]
    rover.place(pose, _rng(seed, pose, action))
    for twist in [command] * ticks + [REST] * _TICKS_TO_STOP:
        rover.tick(twist)
    return rover.pose


@lru_cache(_REMEMBERED_STEPS)
def _percepts(seed: int, pose: Pose) -> list[str]:
    rover = _scene(seed).rover
    # Rays meet only the scenery, so the body need not be moved.
    rover.pose = pose
    lengths, _ = rover.cast((0, 0, _RAY_HEIGHT), _RAYS, 2.0)
    nearest = lengths.reshape(len(PERCEPTS), -1).min(axis=1)
    sectors = zip(PERCEPTS.items(), nearest, strict=True)
    return [name for (name, (_, needed)), free in sectors if free > needed]


@lru_cache(_REMEMBERED_ROOMS)
def _map(seed: int) -> Grid:
    (east, north), rover, _ = _scene(seed)
    x, y = (
        origin + (np.arange(size) + 0.5) * _MAP_CELL
        for origin, size in zip(_MAP_ORIGIN, _MAP_SIZE, strict=True)
    )
    x, y = x[None, :], y[:, None]
    cells = np.where((abs(x) < east) & (abs(y) < north), _FREE, _UNKNOWN).astype(np.int8)
    for block in rover.room.blocks:
        cells[_covers(block, x, y, 0)] = _OCCUPIED
    return Grid(cells)
