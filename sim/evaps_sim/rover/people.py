"""Scripted people. They go by the room's true geometry, and never by the rover's sensors."""

import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator
from random import Random

from .physics import REST, TICK, Rover, Twist

Commands = Iterator[Twist]
"""One command for each tick."""
Gauge = Callable[[], float]

_REACTION = (0.2, 0.6)
_USUAL_REACTION = sum(_REACTION) / 2
_EYE_FOR_DISTANCE = 0.04
_SLIPS_PER_MOTION = 0.06
_HESITATIONS_PER_METRE = 0.05
_PLAINLY_ASKEW = math.radians(18)


def _ticks(seconds: float) -> int:
    return max(1, round(seconds / TICK))


def _hold(command: Twist, seconds: float) -> Commands:
    for _ in range(_ticks(seconds)):
        yield command


class Person(ABC):
    """What all habits share. `traits` decides who the person is, and `luck` how this drive goes."""

    repeats_rest = True
    """Whether their controller goes on sending zeros while they rest."""

    def __init__(self, rover: Rover, traits: Random, luck: Random) -> None:
        self.rover = rover
        self._luck = luck
        self._speed = traits.uniform(0.3, 0.45)
        self._turn_rate = traits.uniform(0.7, 1.1)
        self._turn_miss = math.radians(traits.uniform(10, 15))

    def drive(self, remaining: Gauge, heading: Gauge, turn_after: float = 0.0) -> Commands:
        """Goes on until no metres are `remaining`, and steers for `heading` on the way."""
        luck, rover = self._luck, self.rover
        # They allow for their usual lateness, but on the day they are quicker or slower.
        seen: deque[tuple[float, float]] = deque(maxlen=1 + _ticks(self._reaction()))
        early = self._corner_lead(turn_after) + luck.gauss(0, _EYE_FOR_DISTANCE)
        left = math.inf
        askew = 0.0
        pace = self._pace(lambda: left, lambda: askew, rolls_on=bool(turn_after))
        while True:
            seen.append((remaining(), heading() - rover.pose.heading))
            was_left, askew = seen[0]
            lately = rover.path[-1 - min(_ticks(_USUAL_REACTION), len(seen) - 1)]
            allowance = math.dist(lately[:2], rover.pose[:2]) + rover.velocity.linear * TICK
            left = was_left - allowance - early
            if left <= 0:
                break
            if left > 0.5 and luck.random() < _HESITATIONS_PER_METRE * rover.velocity.linear * TICK:
                yield from _hold(REST, luck.uniform(0.5, 2.0))
                seen.clear()
            else:
                yield next(pace)
        yield from self._arrive(remaining)

    def turn(self, heading: float, last: bool = False) -> Commands:
        """Turns to `heading`, which is not wrapped. A `last` turn has no leg to straighten it."""
        luck = self._luck
        angle = heading - self.rover.pose.heading
        miss = luck.gauss(0, self._turn_miss) * min(1.0, abs(angle))
        yield from self._corner(heading + miss)
        if last:
            yield from _hold(REST, self._reaction() + 0.2)
            if abs(heading - self.rover.pose.heading) > _PLAINLY_ASKEW and luck.random() < 0.9:
                yield from self._nudge(heading)
        elif luck.random() < _SLIPS_PER_MOTION:
            yield from self._slip()

    def set_off(self) -> Commands:
        yield from _hold(REST, self._luck.uniform(0.3, 1.2))
        if self._luck.random() < _SLIPS_PER_MOTION:
            yield from self._slip()

    def wait(self, while_: Callable[[], bool]) -> Commands:
        while while_():
            yield REST
        yield from _hold(REST, self._reaction())

    def back_up(self, remaining: Gauge) -> Commands:
        for _ in range(_ticks(10.0)):
            if remaining() > 0:
                break
            yield Twist(-0.1)
        yield from _hold(REST, 0.3)

    def let_go(self) -> Commands:
        yield from _hold(REST, self._luck.uniform(0.6, 1.2))

    @abstractmethod
    def _pace(self, left: Gauge, askew: Gauge, rolls_on: bool) -> Commands:
        """Endless commands for a leg, given what the person believes at each tick."""

    @abstractmethod
    def _corner(self, heading: float) -> Commands: ...

    def _corner_lead(self, angle: float) -> float:
        """How far before a corner the person starts to turn."""
        return 0.0

    def _arrive(self, remaining: Gauge) -> Commands:
        yield from ()

    def _reaction(self) -> float:
        return self._luck.uniform(*_REACTION)

    def _swing(self, heading: float, rate: float, linear: float = 0.0) -> Commands:
        side = math.copysign(1, heading - self.rover.pose.heading)
        while side * (heading - self.rover.pose.heading) > rate * TICK:
            yield Twist(linear, side * rate)

    def _nudge(self, heading: float) -> Commands:
        yield from self._swing(heading + self._luck.gauss(0, math.radians(4)), self._turn_rate / 2)
        yield from _hold(REST, 0.2)

    def _slip(self) -> Commands:
        """A wrong move, which they notice and undo."""
        luck = self._luck
        if luck.random() < 0.3:
            yield from _hold(Twist(-self._speed / 2), self._reaction() + 0.2)
        else:
            heading = self.rover.pose.heading
            wrong = Twist(0, luck.choice((-1, 1)) * self._turn_rate)
            yield from _hold(wrong, self._reaction() + 0.2)
            yield from _hold(REST, 0.3)
            yield from self._nudge(heading)
        yield from _hold(REST, 0.3)


class Stick(Person):
    """Steers all the time with an unsteady thumb, and takes corners in arcs."""

    def __init__(self, rover: Rover, traits: Random, luck: Random) -> None:
        super().__init__(rover, traits, luck)
        self._radius = traits.uniform(0.18, 0.38)

    def _pace(self, left: Gauge, askew: Gauge, rolls_on: bool) -> Commands:
        luck = self._luck
        linear, angular = self.rover.velocity
        push = wobble = 0.0
        while True:
            push = 0.95 * push + luck.gauss(0, 0.03)
            wobble = 0.85 * wobble + luck.gauss(0, 0.025)
            arrival = self._radius * self._turn_rate if rolls_on else 0.1
            linear += 0.35 * (min(self._speed * (1 + push), arrival + 0.6 * left()) - linear)
            angular += 0.6 * (0.9 * askew() + wobble - angular)
            yield Twist(linear, angular)

    def _corner_lead(self, angle: float) -> float:
        return self._radius * math.tan(min(abs(angle), math.pi / 2) / 2)

    def _corner(self, heading: float) -> Commands:
        rolling = self.rover.velocity.linear > 0.05
        radius = self._radius * self._luck.uniform(0.85, 1.15) if rolling else 0.0
        # More than a quarter turn is taken tighter, for want of room.
        radius /= max(1.0, abs(heading - self.rover.pose.heading) / (math.pi / 2)) ** 2
        for command in self._swing(heading, self._turn_rate):
            rate = command.angular * self._luck.gauss(1, 0.06)
            yield Twist(abs(rate) * radius, rate)


class Keys(Person):
    """Has one speed and one turn rate, and taps the keys for anything finer."""

    repeats_rest = False

    def _pace(self, left: Gauge, askew: Gauge, rolls_on: bool) -> Commands:
        luck, forward = self._luck, Twist(self._speed)
        creeps_from = luck.uniform(0.1, 0.5)
        while True:
            if left() < creeps_from:
                yield from _hold(REST, luck.uniform(0.2, 0.4))
                yield from _hold(forward, luck.uniform(0.15, 0.3))
            elif abs(askew()) > math.radians(6):
                tap = Twist(self._speed, math.copysign(self._turn_rate, askew()))
                yield from _hold(tap, min(0.3, abs(askew()) / self._turn_rate))
                yield from _hold(forward, luck.uniform(0.7, 1.0))
            else:
                yield forward

    def _corner(self, heading: float) -> Commands:
        luck = self._luck
        yield from _hold(REST, luck.uniform(0.1, 0.4))
        held = luck.uniform(0.4, 1.2)
        for tick, command in enumerate(self._swing(heading, self._turn_rate), 1):
            yield command
            if tick * TICK > held and luck.random() < 0.4:
                yield from _hold(REST, luck.uniform(0.2, 0.4))
        yield from _hold(REST, luck.uniform(0.1, 0.4))


class Pivot(Person):
    """Never turns while rolling: stops, turns on the spot, looks, and goes on."""

    def _pace(self, left: Gauge, askew: Gauge, rolls_on: bool) -> Commands:
        speed = self._speed * self._luck.uniform(0.9, 1.1)
        while True:
            if abs(askew()) > math.radians(11) and left() > 0.4:
                yield from _hold(REST, 0.7)
                yield from self._nudge(self.rover.pose.heading + 0.8 * askew())
                yield from _hold(REST, 0.5)
            yield Twist(speed if left() > 0.25 else speed / 2)

    def _corner(self, heading: float) -> Commands:
        yield from _hold(REST, self._luck.uniform(0.4, 1.2))
        yield from self._swing(heading, self._turn_rate * self._luck.uniform(0.85, 1.1))
        yield from _hold(REST, self._luck.uniform(0.3, 0.9))


class Notches(Person):
    """Works a throttle that stays where it is put, a notch at a time.

    They weave along a leg, creep through the start of a corner and finish it on the spot, and
    now and then run past a stop and back up.
    """

    _NOTCH = Twist(0.05, 0.1)

    def _pace(self, left: Gauge, askew: Gauge, rolls_on: bool) -> Commands:
        linear = max(0, round(self.rover.velocity.linear / self._NOTCH.linear))
        angular = 0
        top = round(self._speed / self._NOTCH.linear) + self._luck.randint(-1, 2)
        while True:
            wanted = int(min(top, 3 + left() / 0.12))
            linear += max(-2, min(2, wanted - linear))
            steer = round(0.8 * askew() / self._NOTCH.angular)
            if self._luck.random() < 0.6:
                angular += max(-1, min(1, steer - angular))
            yield from _hold(Twist(linear * self._NOTCH.linear, angular * self._NOTCH.angular), 0.2)

    def _corner_lead(self, angle: float) -> float:
        return 0.1 if angle else 0.0

    def _arrive(self, remaining: Gauge) -> Commands:
        if self._luck.random() < 0.15:
            yield from _hold(Twist(self.rover.velocity.linear), self._reaction() + 0.3)
            yield from _hold(REST, self._reaction() + 0.3)
            yield from self.back_up(remaining)

    def _corner(self, heading: float) -> Commands:
        start = self.rover.pose.heading
        creep = 2 * self._NOTCH.linear if self.rover.velocity.linear > 0.05 else 0.0
        top = round(self._turn_rate / self._NOTCH.angular)
        for tick, command in enumerate(self._swing(heading, 0.5)):
            notches = min(top, 2 + tick, 3 + int(abs(heading - self.rover.pose.heading) / 0.08))
            early = abs(self.rover.pose.heading - start) < 0.6
            yield Twist(
                creep * early, math.copysign(notches * self._NOTCH.angular, command.angular)
            )
        yield from _hold(REST, self._luck.uniform(0.1, 0.5))


HABITS: dict[str, type[Person]] = {"stick": Stick, "keys": Keys, "pivot": Pivot, "notches": Notches}
TUNING_HABITS = ("stick", "keys", "pivot")
"""The other habit is kept for reporting."""
