"""What a seed stands for: the things in the room and the player's start."""

import hashlib
import itertools
import struct
from collections.abc import Iterator
from typing import NamedTuple

SEEDS = 2**32
ROOM_WIDTH = 540
ROOM_HEIGHT = 420
PLAYER_RADIUS = 16
# Half the side of each kind's collision box, as in actors.decorate.
RADII = {"Demon": 30, "HellKnight": 24, "Revenant": 20, "MyAmmo": 16}
MOST_OF_A_KIND = 5


class Thing(NamedTuple):
    kind: str
    radius: int
    x: int
    y: int
    angle: int


class Scene(NamedTuple):
    player: Thing
    things: list[Thing]


def scene(seed: int) -> Scene:
    """Lays out a room whose south-west corner is the origin."""
    numbers = _numbers(seed)
    placed: list[Thing] = []
    placed.append(_place("Player", PLAYER_RADIUS, placed, numbers))
    for kind, radius in RADII.items():
        for _ in range(MOST_OF_A_KIND - next(numbers) % 2):
            placed.append(_place(kind, radius, placed, numbers))
    return Scene(placed[0], placed[1:])


def _place(kind: str, radius: int, placed: list[Thing], numbers: Iterator[int]) -> Thing:
    margin = radius + 1
    while True:
        x = margin + next(numbers) % (ROOM_WIDTH - 2 * margin + 1)
        y = margin + next(numbers) % (ROOM_HEIGHT - 2 * margin + 1)
        for other in placed:
            reach = radius + other.radius
            if abs(x - other.x) <= reach and abs(y - other.y) <= reach:
                break
        else:
            return Thing(kind, radius, x, y, next(numbers) % 360)


def _numbers(seed: int) -> Iterator[int]:
    # A standard hash, because no library promises that its generator will never change.
    for block in itertools.count():
        digest = hashlib.shake_128(struct.pack("<II", seed, block)).digest(512)
        yield from struct.unpack("<128I", digest)
