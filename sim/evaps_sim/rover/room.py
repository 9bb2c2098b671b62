"""Floor plans. Lengths are in metres, and angles in radians anticlockwise."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from random import Random
from typing import NamedTuple

from .looks import Catalogue, Look

Point = tuple[float, float]

_WALL_THICKNESS = 0.1
WALL_HEIGHT = 2.4


def wrapped(angle: float) -> float:
    return math.remainder(angle, math.tau)


class Pose(NamedTuple):
    x: float
    y: float
    heading: float

    def ahead(self, forward: float, left: float = 0.0) -> Point:
        cos, sin = math.cos(self.heading), math.sin(self.heading)
        return self.x + forward * cos - left * sin, self.y + forward * sin + left * cos

    def sees(self, x: float, y: float) -> Point:
        """How far forward and to the left a point lies."""
        cos, sin = math.cos(self.heading), math.sin(self.heading)
        x, y = x - self.x, y - self.y
        return x * cos + y * sin, y * cos - x * sin


class Block(NamedTuple):
    """A box that stands on the floor, or an upright cylinder whose diameter is `length`."""

    centre: Pose
    length: float
    width: float
    height: float = WALL_HEIGHT
    round: bool = False
    look: Look | None = None
    """Left out, the room's decor decides."""

    def corners(self) -> list[Point]:
        signs = ((1, 1), (-1, 1), (-1, -1), (1, -1))
        return [self.centre.ahead(a * self.length / 2, b * self.width / 2) for a, b in signs]


class Walker(NamedTuple):
    """Someone who steps into the rover's way as it comes along the x axis, and then walks on."""

    x: float
    from_y: float
    to_y: float
    steps_in_at: float
    """How far off the rover is when they set out."""
    stays: float
    """Seconds for which they keep the rover waiting."""


class Change(NamedTuple):
    """After `at` seconds, a block takes on another look, as a signal does."""

    block: int
    at: float
    look: Look


@dataclass(frozen=True)
class Room:
    blocks: Sequence[Block]
    walkers: Sequence[Walker] = ()
    change: Change | None = None
    catalogue: Catalogue = field(default_factory=Catalogue)
    decor: int = 0
    """Seeds the choice of walls, floor and light."""


def walls(outline: Sequence[Point]) -> list[Block]:
    """Walls around a polygon that is given anticlockwise."""
    blocks = []
    for (x0, y0), (x1, y1) in zip(outline, [*outline[1:], outline[0]], strict=True):
        heading, length = math.atan2(y1 - y0, x1 - x0), math.hypot(x1 - x0, y1 - y0)
        middle = Pose(x0, y0, heading).ahead(length / 2, -_WALL_THICKNESS / 2)
        blocks.append(Block(Pose(*middle, heading), length, _WALL_THICKNESS))
    return blocks


def rectangle(x0: float, y0: float, x1: float, y1: float) -> list[Point]:
    return [(x0, y0), (x1, y0), (x1, y1), (x0, y1)]


def furniture(rng: Random, x: float, y: float, largest: float = 0.6) -> Block:
    """A crate or a bin, at any angle."""
    length, width = rng.uniform(0.2, largest), rng.uniform(0.2, largest)
    centre, height = Pose(x, y, rng.uniform(0, math.pi)), rng.uniform(0.4, 1.2)
    if rng.random() < 0.3:
        return Block(centre, length, length, height, round=True)
    return Block(centre, length, width, height)
