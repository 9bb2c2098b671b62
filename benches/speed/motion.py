"""Where imagined steps lead, and how surely: a port of `outcomes/sight.rs`."""

import math
from typing import NamedTuple

from .trials import ANGLE, X, Y

Pair = tuple[float, float]
Changes = list[list[float]]
_SURPRISING = 0.01


class Group(NamedTuple):
    """The position, or any other number alone."""

    first: int
    tolerance: float
    window: float

    def of(self, numbers: list[float]) -> Pair:
        return numbers[self.first], numbers[Y] if self.first == X else 0.0

    def is_negligible(self, gap: Pair) -> bool:
        return max(abs(gap[0]), abs(gap[1])) <= self.tolerance + 1e-6

    def mass_within_tolerance(self, gap: Pair, variance: float) -> float:
        share = self.window / math.sqrt(2 * variance)
        return min(share * share if self.first == X else share, 1) * _falloff(gap, variance)

    def is_surprised(self, changes: Changes, seen: list[float]) -> bool:
        _, deviates, _, variance = changes[self.first]
        unusual = [one - change[0] for one, change in zip(seen, changes, strict=True)]
        if self.is_negligible(self.of(unusual)):
            return 1 - deviates < _SURPRISING
        gap = self.of([one - change[2] for one, change in zip(unusual, changes, strict=True)])
        return deviates * _falloff(gap, variance) < _SURPRISING


class Spread(NamedTuple):
    blur: float = 0.0
    astray: float = 0.0
    x: float = 0.0
    y: float = 0.0
    variance: float = 0.0

    def chance_of(self, group: Group, gap: Pair) -> float:
        blur, astray = self.blur, self.astray
        likely = group.mass_within_tolerance(gap, blur) if blur else group.is_negligible(gap)
        x, y = self.x / astray, self.y / astray
        variance = (self.variance + self.x**2 + self.y**2) / astray - x * x - y * y
        variance = max(variance + blur, (group.window / 4) ** 2)
        rest = group.mass_within_tolerance((gap[0] - x, gap[1] - y), variance)
        return (1 - astray) * likely + astray * rest


def _falloff(gap: Pair, variance: float) -> float:
    return (1 + (gap[0] ** 2 + gap[1] ** 2) / variance / 2) ** -4


def turned(numbers: list[float], degrees: float) -> list[float]:
    sin, cos = math.sin(math.radians(degrees)), math.cos(math.radians(degrees))
    x, y = numbers[X], numbers[Y]
    return [*numbers[:X], x * cos - y * sin, x * sin + y * cos]


def step(
    state: list[float],
    changes: Changes,
    spreads: list[tuple[Group, Spread]],
    least_doubt: float,
) -> tuple[list[float], list[tuple[Group, Spread]]]:
    """The state after each group's likelier change, and the spreads around it."""
    likelier, after = [change[0] for change in changes], []
    offsets = turned([change[2] for change in changes], state[ANGLE])
    for group, (blur, astray, mean_x, mean_y, total) in spreads:
        _, deviates, _, variance = changes[group.first]
        (x, y), doubt = group.of(offsets), max(min(deviates, 1 - deviates), least_doubt)
        if deviates > 0.5:
            for number in (X, Y) if group.first == X else (group.first,):
                likelier[number] += changes[number][2]
            blur, variance, x, y = blur + variance, 0, -x, -y
        total += doubt * (variance + (1 - doubt) * (x * x + y * y))
        astray = 1 - (1 - astray) * (1 - doubt)
        after.append((group, Spread(blur, astray, mean_x + doubt * x, mean_y + doubt * y, total)))
    moved = turned(likelier, state[ANGLE])
    return [one + change for one, change in zip(state, moved, strict=True)], after
