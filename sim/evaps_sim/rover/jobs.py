"""The jobs that people teach, each with the rooms that it is done in."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from random import Random

from . import maps
from .looks import Catalogue, Look
from .room import Block, Change, Point, Pose, Room, Walker, furniture, rectangle, walls
from .trials import STAND_OFF, Approach, Errand, GiveWay, HeldErrand, Patrol, Roam, Trial

_LEFT = math.pi / 2


@dataclass(frozen=True)
class Draw:
    """The chance that goes into one trial. The same `room` gives the same floor plan."""

    room: Random
    start: Random
    number: int
    """Counts trials, so that a job with branches can show each in turn."""
    teaching: bool
    """People show an endless job for less long than a run has to keep it up."""
    catalogue: Catalogue

    @property
    def branch(self) -> bool:
        return self.number % 2 == 0

    def askew(self, degrees: float) -> float:
        return math.radians(self.start.uniform(-degrees, degrees))


@dataclass(frozen=True)
class Job:
    meaning: str
    generated: Callable[[Draw], Trial]
    on_map: Callable[[Draw, Path], Trial] | None = None
    sensors: tuple[str, ...] = ("laser",)


def _facing_wall(draw: Draw, wall_x: float, distance: float, y: float) -> tuple[Pose, Point]:
    """A start that is not quite square to a wall, and the place to stop before that wall."""
    heading = draw.askew(6)
    start = Pose(wall_x - distance, y - (distance - STAND_OFF) * math.tan(heading), heading)
    return start, (wall_x - STAND_OFF, y)


def _wall_errand(room: Room, start: Pose, stop: Point) -> Trial:
    return Errand(room, start, [stop], stray=0.6, short_or_long=0.25, last_heading=_LEFT)


def _wall(draw: Draw) -> Trial:
    rng = draw.room
    length, width = rng.uniform(3.5, 7), rng.uniform(3.4, 6)
    blocks = walls(rectangle(0, 0, length, width))
    for _ in range(rng.randint(0, 4)):
        blocks.append(
            furniture(rng, rng.uniform(0.3, length - 1.2), rng.choice((0.3, width - 0.3)))
        )
    distance = draw.start.uniform(1.3, min(4.5, length - 0.6))
    start, stop = _facing_wall(draw, length, distance, draw.start.uniform(1.5, width - 1.5))
    return _wall_errand(Room(blocks), start, stop)


def _faces_flat_wall(window: maps.Grid, start: int, wall: int, lane: int) -> bool:
    """Whether a free lane, in cells, ends at a wall that is 1.6 m wide or more."""
    return bool(
        window[wall, lane]
        and window[wall : wall + 2, lane - 8 : lane + 8].any(axis=0).all()
        and not window[start - 4 : wall - 1, lane - 8 : lane + 8].any()
        and not window[wall - 1, lane]
    )


def _wall_on_map(draw: Draw, description: Path) -> Trial:
    distance = draw.start.randint(13, 45)
    places = maps.windows(description, draw.room, 7, 7)
    window = next(w for w in places if _faces_flat_wall(w, 55 - distance, 55, 35))
    return _wall_errand(maps.room(window), *_facing_wall(draw, 5.5, distance * maps.CELL, 3.5))


def _opening(draw: Draw) -> Trial:
    rng = draw.room
    width, first, gap = rng.uniform(1.3, 2.1), 5.0, rng.uniform(1.0, 1.4)
    second = first + gap + rng.uniform(0.8, 2)
    end = second + rng.uniform(1.6, 3.5)

    def passage(x0: float, x1: float, y: float, side: int) -> list[Point]:
        far = y + side * rng.uniform(2.2, 4)
        return [(x0, y), (x0, far), (x1, far), (x1, y)]

    outline: list[Point] = [(0, 0)]
    if rng.random() < 0.4:
        opposite = rng.uniform(1.5, 6.5)
        outline += passage(opposite, opposite + rng.uniform(0.9, 1.3), 0, -1)
    outline += [(end, 0), (end, width)]
    if rng.random() < 0.5:
        outline += passage(second + 1.1, second, width, 1)
    outline += [*passage(first + gap, first, width, 1), (0, width)]
    y = width / 2 + draw.start.uniform(-0.12, 0.12)
    start = Pose(first - draw.start.uniform(1.0, 4.2), y, draw.askew(4))
    middle = first + gap / 2
    corners = [(middle, width / 2), (middle, width / 2 + 2.0)]
    return Errand(Room(walls(outline)), start, corners, stray=0.7, short_or_long=0.6)


def _open_side_errand(draw: Draw, room: Room, start: Pose, stop: Point) -> Trial:
    onward = (stop[0], stop[1] + (1.2 if draw.branch else -1.2))
    return Errand(room, start, [stop, onward], stray=0.6, short_or_long=0.45)


def _open_side(draw: Draw) -> Trial:
    rng = draw.room
    length, width = rng.uniform(3.5, 6), rng.uniform(3.4, 7.5)
    blocks = walls(rectangle(0, 0, length, width))
    blocks += [furniture(rng, 0.3, rng.uniform(0.3, width - 0.3)) for _ in range(rng.randint(0, 3))]
    narrow = draw.start.uniform(0.9, (width - 1.4) / 2)
    distance = draw.start.uniform(1.4, min(4, length - 1.2))
    start, stop = _facing_wall(draw, length, distance, narrow if draw.branch else width - narrow)
    return _open_side_errand(draw, Room(blocks), start, stop)


def _open_side_on_map(draw: Draw, description: Path) -> Trial:
    distance = draw.start.randint(14, 35)

    def suits(window: maps.Grid) -> bool:
        if not _faces_flat_wall(window, 55 - distance, 55, 45):
            return False
        # From wherever the rover stops, the same side must be plainly the more open one.
        sides = window[44:54, 45:], window[44:54, 44::-1]
        wide, narrow = sides if draw.branch else sides[::-1]
        reach = int(narrow.argmax(axis=1).max())
        return bool(narrow.any(axis=1).all() and reach < 30 and not wide[:, : reach + 14].any())

    window = next(filter(suits, maps.windows(description, draw.room, 7, 9)))
    start, stop = _facing_wall(draw, 5.5, distance * maps.CELL, 4.5)
    return _open_side_errand(draw, maps.room(window), start, stop)


def _lap(draw: Draw) -> Trial:
    rng = draw.room
    length, width = rng.uniform(2.8, 4.6), rng.uniform(2.5, 3.8)
    blocks = walls(rectangle(0, 0, length, width))
    if width > 3.2:
        blocks.append(furniture(rng, length / 2, width / 2, largest=0.45))
    first, *others = rectangle(STAND_OFF, STAND_OFF, length - STAND_OFF, width - STAND_OFF)
    x, y = first[0] + draw.start.uniform(0, 0.5), first[1] + draw.start.uniform(-0.06, 0.06)
    start = Pose(x, y, draw.askew(4))
    corners = [*others, first]
    return Errand(Room(blocks), start, corners, 0.55, short_or_long=0.3, last_heading=math.tau)


def _follow(draw: Draw) -> Trial:
    rng = draw.room
    length, width = rng.uniform(4.2, 6), rng.uniform(4.0, 5.4)
    notch_x, notch_y = (
        length - rng.uniform(1.2, length - 2.7),
        width - rng.uniform(1.2, width - 2.5),
    )
    outline = [(0, 0), (length, 0), (length, notch_y), (notch_x, notch_y), (notch_x, width)]
    outline.append((0, width))
    inward = ((1, 1), (-1, 1), (-1, -1), (-1, -1), (-1, -1), (1, -1))
    lap = [
        (x + STAND_OFF * dx, y + STAND_OFF * dy)
        for (x, y), (dx, dy) in zip(outline, inward, strict=True)
    ]
    # A drive starts one to three corners before the outside one, and so shows both kinds.
    side = draw.start.choice((0, 0, 1, 2) if draw.teaching else (0, 1, 2, 4, 5))
    (x0, y0), (x1, y1) = lap[side], lap[(side + 1) % 6]
    heading, reach = math.atan2(y1 - y0, x1 - x0), math.hypot(x1 - x0, y1 - y0)
    along = draw.start.uniform(max(0, reach - 2.5), max(0, reach - 1.2))
    place = Pose(x0, y0, heading).ahead(along, draw.start.uniform(-0.06, 0.06))
    start = Pose(*place, heading + draw.askew(4))
    corners = (lap * 5)[side + 1 :]
    metres = draw.start.uniform(8.5, 12) if draw.teaching else 15
    return Patrol(Room(walls(outline)), start, corners, stray=0.5, stopped_after=metres)


def _roaming(draw: Draw, room: Room, x: float, y: float) -> Trial:
    start = Pose(x, y, draw.askew(180))
    return Roam(room, start, stopped_after=draw.start.uniform(7, 11) if draw.teaching else 12)


def _roam(draw: Draw) -> Trial:
    rng = draw.room
    length, width = rng.uniform(3.5, 6), rng.uniform(3.2, 5)
    crates = [
        furniture(rng, rng.uniform(0.3, length - 0.3), rng.uniform(0.3, width - 0.3), largest=0.8)
        for _ in range(rng.randint(1, 3))
    ]
    while True:
        place = draw.start.uniform(0.7, length - 0.7), draw.start.uniform(0.7, width - 0.7)
        if all(math.dist(place, crate.centre[:2]) > 1 for crate in crates):
            return _roaming(draw, Room(walls(rectangle(0, 0, length, width)) + crates), *place)


def _roam_on_map(draw: Draw, description: Path) -> Trial:
    places = maps.windows(description, draw.room, 6, 6)
    window = next(w for w in places if not w[18:42, 18:42].any() and 0.08 < w.mean() < 0.4)
    x, y = draw.start.uniform(2.6, 3.4), draw.start.uniform(2.6, 3.4)
    return _roaming(draw, maps.room(window), x, y)


def _wait(draw: Draw) -> Trial:
    half, length = draw.room.uniform(1.3, 1.8), draw.room.uniform(12, 16)
    rng = draw.start
    walkers, x = [], rng.uniform(0.2, 1.2)
    for _ in range(rng.randint(1, 2) if draw.teaching else rng.randint(1, 3)):
        x += rng.uniform(2.2, 3.0)
        y = rng.choice((-1, 1)) * (half - 0.25)
        walkers.append(Walker(x, y, -y, steps_in_at=rng.uniform(2.1, 2.8), stays=rng.uniform(2, 6)))
    room = Room(walls(rectangle(-1, -half, length, half)), walkers)
    start = Pose(0, rng.uniform(-0.15, 0.15), draw.askew(2))
    return GiveWay(room, start, [(length, 0)], half, stopped_after=x + rng.uniform(0.2, 1.2))


def _dock(draw: Draw) -> Trial:
    rng = draw.room
    length, half = rng.uniform(4.5, 7), rng.uniform(1.4, 2.6)
    depth, width, height = rng.uniform(0.25, 0.7), rng.uniform(0.6, 1.0), rng.uniform(0.4, 0.8)
    blocks = walls(rectangle(0, -half, length, half))
    blocks.append(Block(Pose(length - depth / 2, 0, 0), depth, width, height))
    for _ in range(rng.randint(0, 3)):
        blocks.append(
            furniture(rng, rng.uniform(1, length - 0.4), rng.choice((-1, 1)) * (half - 0.3))
        )
    stop = (length - depth - 0.5, 0.0)
    place = Pose(*stop, draw.askew(10)).ahead(-draw.start.uniform(0.8, 3.0))
    start = Pose(*place, math.atan2(-place[1], stop[0] - place[0]) + draw.askew(2))
    return Errand(Room(blocks), start, [stop], stray=width / 2, short_or_long=0.15)


def _park(draw: Draw) -> Trial:
    """People react late once the camera is 1.2 m off. One start in three is nearer than that."""
    length, width, stand_off = draw.room.uniform(4.5, 7), draw.room.uniform(3.4, 6), 1.15
    distance = draw.start.uniform(0.7, 1.1) if draw.number % 3 == 2 else draw.start.uniform(1.7, 4)
    start = Pose(length - distance, width / 2, draw.askew(6))
    room = Room(walls(rectangle(0, 0, length, width)))
    stop = start.ahead(max(0.001, distance - stand_off))
    return Errand(room, start, [stop], stray=0.6, short_or_long=0.3, last_heading=_LEFT)


def _thing(rng: Random, x: float, y: float, look: Look) -> Block:
    """All things are alike in shape and size, so only a camera can tell them apart."""
    size, height = rng.uniform(0.38, 0.48), rng.uniform(0.55, 0.7)
    return Block(Pose(x, y, rng.uniform(0, math.pi)), size, size, height, look=look)


def _seven_others(draw: Draw) -> list[Look]:
    """Two look-alikes come first."""
    rng = draw.room
    return draw.catalogue.look_alikes(rng) + [draw.catalogue.other(rng) for _ in range(5)]


def _approach(draw: Draw) -> Trial:
    rng = draw.room
    x, y = rng.uniform(2.4, 3.2), rng.uniform(2.4, 3.2)
    looks = [draw.catalogue.meant, *_seven_others(draw)]
    first = rng.uniform(0, math.tau)
    things = []
    for look, place in zip(looks, rng.sample(range(8), 8), strict=True):
        bearing = first + math.radians(45 * place + rng.uniform(-6, 6))
        reach = rng.uniform(1.6, min(x, y) - 0.35)
        things.append(_thing(rng, *Pose(0, 0, bearing).ahead(reach), look))
    place_x, place_y = draw.start.uniform(-0.3, 0.3), draw.start.uniform(-0.3, 0.3)
    bearing = math.atan2(things[0].centre.y - place_y, things[0].centre.x - place_x)
    start = Pose(place_x, place_y, bearing - math.radians(draw.start.uniform(45, 315)))
    return Approach(Room(walls(rectangle(-x, -y, x, y)) + things), start, things[0])


def _facing_a_sign(draw: Draw, is_shown: bool) -> tuple[list[Block], Look, Pose]:
    """A room's blocks with a sign ahead last, what that sign shows otherwise, and a start."""
    rng = draw.room
    length, half = rng.uniform(4.2, 6), rng.uniform(2.5, 3.2)
    others = _seven_others(draw)
    blocks = walls(rectangle(-length, -half, 0.35, half))
    spots = [(x, side * (half - 0.35)) for x in (-0.1, -1.7, -2.5, -3.4) for side in (-1, 1)]
    spots += [(0.0, side * rng.uniform(0.9, 1.4)) for side in (-1, 1)]
    for look, spot in zip(others, rng.sample(spots, len(others)), strict=True):
        blocks.append(_thing(rng, *spot, look))
    instead = draw.start.choice(others[:4])
    look = draw.catalogue.meant if is_shown else instead
    sign = _thing(rng, 0.1, 0, look)._replace(centre=Pose(0.1, 0, 0), length=0.2)
    distance, heading = draw.start.uniform(1.6, 3.0), draw.askew(6)
    return [*blocks, sign], instead, Pose(-distance, -distance * math.tan(heading), heading)


def _sign(draw: Draw) -> Trial:
    blocks, _, start = _facing_a_sign(draw, is_shown=draw.branch)
    corners = [(-1.0, 0.0), (-1.0, 1.0 if draw.branch else -1.0)]
    return Errand(Room(blocks), start, corners, stray=0.6, short_or_long=0.45)


def _signal(draw: Draw) -> Trial:
    is_shown = draw.number % 4 != 3
    blocks, instead, start = _facing_a_sign(draw, is_shown)
    change = Change(len(blocks) - 1, draw.start.uniform(2.5, 9), instead) if is_shown else None
    room = Room(blocks, change=change)
    return HeldErrand(room, start, [(-STAND_OFF, 0.0)], stray=0.5, short_or_long=0.25)


_SIGHT = ("laser", "camera")

JOBS = {
    "wall": Job("Drive up to the wall, and turn left.", _wall, _wall_on_map),
    "opening": Job("Turn into the first opening on the left, and drive in.", _opening),
    "open-side": Job(
        "Drive up to the wall, turn to the more open side, and go on a little.",
        _open_side,
        _open_side_on_map,
    ),
    "lap": Job("Drive one lap of the room, with a left turn at each of four walls.", _lap),
    "follow": Job("Follow the wall on the right, round every corner, until stopped.", _follow),
    "roam": Job(
        "Roam until stopped, and turn left of whatever is in the way.", _roam, _roam_on_map
    ),
    "wait": Job("Go along the hall until stopped, and wait for anyone in the way.", _wait),
    "dock": Job("Drive up to the dock and stop, by depth alone.", _dock, sensors=("depth",)),
    "park": Job("Drive to 1.2 m from the wall, and turn left.", _park, sensors=("depth",)),
    "thing": Job("Turn left to one of the things, and drive up to it.", _approach, sensors=_SIGHT),
    "sign": Job(
        "Drive up to the sign; go left if it is the one, else right.", _sign, sensors=_SIGHT
    ),
    "signal": Job("Wait while the sign shows, then drive up to it.", _signal, sensors=_SIGHT),
}
