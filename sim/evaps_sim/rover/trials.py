"""A trial is one job in one room: what a person means to do there, and how a run is judged."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .people import Commands, Person
from .physics import TICK, Rover
from .room import Block, Point, Pose, Room, wrapped
from .sensors import BEAMS

STAND_OFF = 0.6
"""How far from a wall people keep the rover's centre."""

_LOOK_AHEAD = 1.2
_SLOWEST_PACE = 0.1
_PATIENCE = 15.0
_OFF_COURSE = 0.5
_STALL = 1.5
_BEFORE_THE_END = 1.2


class Leg(NamedTuple):
    start: Pose
    length: float

    def remaining(self, pose: Pose) -> float:
        return self.length - self.start.sees(pose.x, pose.y)[0]

    def heading_from(self, pose: Pose) -> float:
        """The heading that leads back to the leg's line."""
        return self.start.heading - math.atan2(self.start.sees(pose.x, pose.y)[1], _LOOK_AHEAD)

    def distance(self, pose: Pose) -> float:
        along, left = self.start.sees(pose.x, pose.y)
        return math.hypot(max(-along, along - self.length, 0), left)


@dataclass(frozen=True)
class Trial(ABC):
    room: Room
    start: Pose

    @property
    @abstractmethod
    def metres(self) -> float:
        """How far the rover has to go."""

    @property
    def endless(self) -> bool:
        """Whether the job goes on until it is stopped, which happens after `metres`."""
        return False

    @property
    def sketch(self) -> Sequence[Point]:
        """The way that is meant, if there is only one."""
        return ()

    @abstractmethod
    def intent(self, person: Person) -> Commands:
        """Drives the job, from wherever the rover has got to."""

    @abstractmethod
    def _fault(self, rover: Rover) -> str | None: ...

    def must_stop(self, rover: Rover) -> bool:
        """Whether someone who watched the run would end it now."""
        far_enough = self.metres if self.endless else 1.5 * self.metres + 1
        return rover.touched or rover.travelled >= far_enough or self._overdue(rover) is not None

    def fault(self, rover: Rover, ended_itself: bool) -> str | None:
        """Judges a run by its true path. None is a success."""
        if rover.touched:
            return "touched something"
        if self.endless and ended_itself and rover.travelled < self.metres:
            return f"ended by itself after {rover.travelled:.1f} m, and should go on until stopped"
        if not self.endless and not ended_itself:
            went_on = f"went on to {rover.travelled:.1f} m, where {self.metres:.1f} m were meant"
            return self._overdue(rover) or self._strayed(rover) or went_on
        return self._overdue(rover) or self._fault(rover)

    def time_to_take_over(self, failed: Rover) -> int:
        """The tick at which someone who has seen this run fail would step into a repeat of it."""
        path, stall = failed.path, round(_STALL / TICK)
        last = len(path) - round(_BEFORE_THE_END / TICK)
        for tick in range(1, last):
            stalled = tick > stall and math.dist(path[tick - stall], path[tick]) < 0.02
            if (stalled and not self.room.walkers) or self._looks_wrong(path[: tick + 1]):
                return tick
        return max(1, last)

    def _looks_wrong(self, path: Sequence[Pose]) -> bool:
        return False

    def _strayed(self, rover: Rover) -> str | None:
        return None

    def _overdue(self, rover: Rover) -> str | None:
        if rover.seconds > 40 + self.metres / _SLOWEST_PACE:
            return f"took over {rover.seconds:.0f} s for {rover.travelled:.1f} m"
        ticks = round(_PATIENCE / TICK)
        if len(rover.path) > ticks and math.dist(rover.path[-ticks], rover.pose) < 0.02:
            return f"stood still for {_PATIENCE:.0f} s after {rover.travelled:.1f} m"
        return None


@dataclass(frozen=True)
class Route(Trial):
    """Straight legs from the start through `corners`, of which the last is the end."""

    corners: Sequence[Point]
    stray: float
    """How far from the legs the rover may get."""

    @cached_property
    def legs(self) -> list[Leg]:
        legs, heading = [], self.start.heading
        for (x0, y0), (x1, y1) in pairwise(self.sketch):
            heading += wrapped(math.atan2(y1 - y0, x1 - x0) - heading)
            legs.append(Leg(Pose(x0, y0, heading), math.hypot(x1 - x0, y1 - y0)))
        return legs

    @property
    def metres(self) -> float:
        return sum(leg.length for leg in self.legs)

    @property
    def sketch(self) -> Sequence[Point]:
        return [self.start[:2], *self.corners]

    def must_stop(self, rover: Rover) -> bool:
        is_lost = all(leg.distance(rover.pose) > self.stray + 0.3 for leg in self.legs)
        return is_lost or super().must_stop(rover)

    def progress(self, path: Sequence[Pose]) -> tuple[int, float]:
        """The leg that a path has reached, and the farthest that it strayed on its way."""
        index, strayed = 0, 0.0
        for pose in path:
            distance = self.legs[index].distance(pose)
            if index + 1 < len(self.legs) and self.legs[index + 1].distance(pose) < distance:
                index += 1
                distance = self.legs[index].distance(pose)
            strayed = max(strayed, distance)
        return index, strayed

    def _current_leg(self, path: Sequence[Pose]) -> int:
        """A corner is behind the rover only once it has turned there."""
        index, pose = self.progress(path)[0], path[-1]
        if index and abs(pose.heading - self.legs[index - 1].start.heading) < _OFF_COURSE:
            return index - 1
        return index

    def _looks_wrong(self, path: Sequence[Pose]) -> bool:
        leg, pose = self.legs[self._current_leg(path)], path[-1]
        between_corners = 0.5 < leg.remaining(pose) < leg.length - 0.5
        turned = between_corners and abs(pose.heading - leg.start.heading) > _OFF_COURSE
        return turned or leg.distance(pose) > 0.7 * self.stray

    def _follow(self, person: Person, last_heading: float | None) -> Commands:
        rover = person.rover
        legs = self.legs[self._current_leg(rover.path) :]
        headings = [*(leg.start.heading for leg in legs[1:]), last_heading]
        # After a takeover, the rover may first have to be brought back to the way.
        first = legs[0]
        if first.remaining(rover.pose) > 0.3:
            if abs(first.heading_from(rover.pose) - rover.pose.heading) > _OFF_COURSE:
                yield from person.turn(first.heading_from(rover.pose))
        elif abs(rover.pose.heading - first.start.heading) < _OFF_COURSE:
            yield from person.back_up(lambda: first.remaining(rover.pose) + 0.1)
        for leg, heading in zip(legs, headings, strict=True):
            turn = 0.0 if heading is None else heading - leg.start.heading
            yield from _drive(person, leg, turn)
            if heading is not None:
                yield from person.turn(heading, last=leg is legs[-1])

    def _strayed(self, rover: Rover) -> str | None:
        _, strayed = self.progress(rover.path)
        return f"strayed {strayed:.2f} m from the way" if strayed > self.stray else None


def _drive(person: Person, leg: Leg, turn_after: float = 0.0) -> Commands:
    rover = person.rover
    return person.drive(
        lambda: leg.remaining(rover.pose), lambda: leg.heading_from(rover.pose), turn_after
    )


@dataclass(frozen=True)
class Errand(Route):
    """A route that ends by itself."""

    short_or_long: float
    """How far before or beyond the last corner it may end."""
    last_heading: float | None = None
    """Where it faces after a last turn, not wrapped."""

    def intent(self, person: Person) -> Commands:
        return self._follow(person, self.last_heading)

    def _fault(self, rover: Rover) -> str | None:
        last = self.legs[-1]
        short = last.remaining(rover.pose)
        if strayed := self._strayed(rover):
            return strayed
        if self.progress(rover.path)[0] < len(self.legs) - 1:
            return f"ended early, after {rover.travelled:.1f} m"
        if abs(short) > self.short_or_long:
            return f"ended {abs(short):.2f} m {'short' if short > 0 else 'too far'}"
        wanted = last.start.heading if self.last_heading is None else self.last_heading
        askew = math.degrees(rover.pose.heading - wanted)
        if abs(askew) > 25:
            return f"ended facing {abs(askew):.0f} deg too far {'left' if askew > 0 else 'right'}"
        return None


@dataclass(frozen=True)
class Approach(Trial):
    """Turn left until facing a thing, and drive up to it. Only the end is judged."""

    thing: Block

    @property
    def metres(self) -> float:
        return math.dist(self.start[:2], self.thing.centre[:2])

    @property
    def sketch(self) -> Sequence[Point]:
        return [self.start[:2], self.thing.centre[:2]]

    def _gap_and_bearing(self, pose: Pose) -> tuple[float, float]:
        forward, left = pose.sees(*self.thing.centre[:2])
        return math.hypot(forward, left) - self.thing.length / 2, math.atan2(left, forward)

    def intent(self, person: Person) -> Commands:
        rover = person.rover
        _, bearing = self._gap_and_bearing(rover.pose)
        yield from person.turn(rover.pose.heading + (bearing + 0.5) % math.tau - 0.5, last=True)
        yield from person.drive(
            lambda: self._gap_and_bearing(rover.pose)[0] - STAND_OFF,
            lambda: rover.pose.heading + self._gap_and_bearing(rover.pose)[1],
        )

    def _fault(self, rover: Rover) -> str | None:
        gap, bearing = self._gap_and_bearing(rover.pose)
        if abs(gap - STAND_OFF) > 0.3 or abs(bearing) > math.radians(30):
            return f"ended {gap:.2f} m from the thing, {abs(math.degrees(bearing)):.0f} deg off it"
        return None


@dataclass(frozen=True)
class HeldErrand(Errand):
    """An errand that may begin only once the room's signal has changed."""

    @property
    def _held_for(self) -> float:
        return self.room.change.at if self.room.change else 0.0

    def intent(self, person: Person) -> Commands:
        yield from person.wait(lambda: person.rover.seconds < self._held_for)
        yield from super().intent(person)

    def _fault(self, rover: Rover) -> str | None:
        moved = (math.dist(pose[:2], self.start[:2]) > 0.2 for pose in rover.path)
        late = next((tick for tick, gone in enumerate(moved) if gone), math.inf) * TICK
        late -= self._held_for
        if late < 0:
            return f"set off {-late:.1f} s before the sign had gone"
        if late > 4:
            return "still waited 4 s after the sign had gone"
        return super()._fault(rover)


@dataclass(frozen=True)
class Patrol(Route):
    """A route that goes on until it is stopped."""

    stopped_after: float

    @property
    def metres(self) -> float:
        return self.stopped_after

    @property
    def endless(self) -> bool:
        return True

    def intent(self, person: Person) -> Commands:
        return self._follow(person, None)

    def _fault(self, rover: Rover) -> str | None:
        index, _ = self.progress(rover.path)
        along = sum(leg.length for leg in self.legs[: index + 1])
        along -= self.legs[index].remaining(rover.pose)
        if along < 0.75 * self.metres:
            return self._strayed(rover) or f"got only {along:.1f} m along in {self.metres:.1f} m"
        return self._strayed(rover)


@dataclass(frozen=True)
class GiveWay(Patrol):
    """Straight on, but stop a metre from anyone in the way, and wait until they have gone."""

    def intent(self, person: Person) -> Commands:
        rover, leg = person.rover, self.legs[0]

        def gap() -> float:
            seen = (rover.pose.sees(*walker) for walker in rover.walkers)
            return min((x for x, y in seen if x > 0 and abs(y) < 0.55), default=math.inf)

        while True:
            yield from person.drive(lambda: gap() - 1.05, lambda: leg.heading_from(rover.pose))
            yield from person.wait(lambda: gap() < 1.6)

    def _fault(self, rover: Rover) -> str | None:
        if rover.closest_to_walker < 0.7:
            return f"came within {rover.closest_to_walker:.2f} m of someone in the way"
        return super()._fault(rover)


@dataclass(frozen=True)
class Roam(Trial):
    """Straight on until something is in the way, then left until the way is clear."""

    stopped_after: float

    @property
    def metres(self) -> float:
        return self.stopped_after

    @property
    def endless(self) -> bool:
        return True

    def intent(self, person: Person) -> Commands:
        rover = person.rover

        def remaining() -> float:
            return _free_lanes(rover, [0.0])[0] - STAND_OFF

        while True:
            if remaining() > 0.1:
                yield from person.drive(remaining, lambda: rover.pose.heading, turn_after=0.7)
            turns = np.radians(np.arange(20, 360, 10)).tolist()
            free = _free_lanes(rover, turns)
            enough = min(1.5, max(free))
            turn = next(turn for turn, lane in zip(turns, free, strict=True) if lane >= enough)
            yield from person.turn(rover.pose.heading + turn + math.radians(15))

    def _fault(self, rover: Rover) -> str | None:
        cells = len({(pose.x // 0.5, pose.y // 0.5) for pose in rover.path})
        if cells < 1.2 * self.metres:
            return f"kept to {cells / 4:.1f} square metres"
        return None


def _free_lanes(rover: Rover, bearings: Sequence[float]) -> list[float]:
    """How far the rover could go on each bearing with a hand's breadth to spare on both sides."""
    rays = BEAMS[::2] if len(bearings) > 1 else BEAMS[120:241:2]
    lengths, _ = rover.cast((0, 0, 0.1), rays, 4.0)
    x, y = rays[:, :2].T * np.minimum(lengths, 4.0)
    cos, sin = np.cos(bearings)[:, None], np.sin(bearings)[:, None]
    forward, left = x * cos + y * sin, y * cos - x * sin
    free: list[float] = np.where((forward > 0) & (abs(left) < 0.32), forward, 4.0).min(1).tolist()
    return free
