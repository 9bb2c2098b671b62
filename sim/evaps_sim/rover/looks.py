"""How things, walls and floors look. Tuning and reporting share no pattern and no colour."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

TEXELS = 64
Colour = tuple[float, float, float]
Texture = NDArray[np.float32]
"""Rows from the bottom, columns, and red, green and blue from 0 to 1."""

_Plane = NDArray[Any]
_PATTERNS: dict[str, Callable[[_Plane, _Plane], _Plane]] = {
    "bands": lambda u, v: v * 3 % 1 < 0.5,
    "checks": lambda u, v: (u * 4 // 1 + v * 4 // 1) % 2 == 0,
    "cross": lambda u, v: (abs(u - 0.5) < 0.12) | (abs(v - 0.5) < 0.12),
    "disc": lambda u, v: np.hypot(u - 0.5, v - 0.5) < 0.33,
    "chevrons": lambda u, v: (v + abs(u - 0.5)) * 3 % 1 < 0.45,
    "bars": lambda u, v: u * 3 % 1 < 0.5,
    "dots": lambda u, v: np.hypot(u * 3 % 1 - 0.5, v * 3 % 1 - 0.5) < 0.32,
    "rings": lambda u, v: np.hypot(u - 0.5, v - 0.5) * 4.5 % 1 < 0.5,
    "triangle": lambda u, v: (v > 0.15) & (v < 0.9 - 1.9 * abs(u - 0.5)),
    "slants": lambda u, v: (u + v) * 2.5 % 1 < 0.5,
    "bricks": lambda u, v: (v * 6 % 1 < 0.14) | ((u * 3 + v * 6 // 1 / 2) % 1 < 0.07),
    "tiles": lambda u, v: (u * 2 % 1 < 0.06) | (v * 2 % 1 < 0.06),
    "plain": lambda u, v: u < 0,
    "planks": lambda u, v: u * 5 % 1 < 0.12,
    "panels": lambda u, v: (np.maximum(abs(u - 0.5), abs(v - 0.5)) * 16 // 1) == 6,
    "weave": lambda u, v: (u * 8 // 1 + v * 8 // 1) % 2 == 0,
}


class _Range(NamedTuple):
    patterns: tuple[str, ...]
    surfaces: tuple[str, ...]
    colours: tuple[Colour, ...]


_TUNING = _Range(
    ("bands", "checks", "cross", "disc", "chevrons"),
    ("bricks", "tiles", "plain"),
    ((0.8, 0.1, 0.1), (0.1, 0.6, 0.2), (0.1, 0.2, 0.8), (0.9, 0.85, 0.1), (0.95, 0.95, 0.95)),
)
_REPORTING = _Range(
    ("bars", "dots", "rings", "triangle", "slants"),
    ("planks", "panels", "weave"),
    ((0.95, 0.5, 0.1), (0.5, 0.15, 0.65), (0.1, 0.7, 0.75), (0.95, 0.6, 0.75), (0.1, 0.1, 0.1)),
)


class Look(NamedTuple):
    pattern: str
    ground: Colour
    figure: Colour

    def texture(self) -> Texture:
        u, v = np.meshgrid(*[(np.arange(TEXELS) + 0.5) / TEXELS] * 2)
        figure = _PATTERNS[self.pattern](u, v)[..., None]
        return np.where(figure, self.figure, self.ground).astype(np.float32)


@dataclass(frozen=True)
class Catalogue:
    """The looks of one teaching and its runs. `seed` picks the thing that is meant."""

    seed: int = 0
    reporting: bool = False

    @property
    def _range(self) -> _Range:
        return _REPORTING if self.reporting else _TUNING

    @property
    def meant(self) -> Look:
        return self._any(Random(f"thing {self.seed}"))

    def look_alikes(self, rng: Random) -> list[Look]:
        """One with the colours of the thing that is meant, and one with its pattern."""
        meant = self.meant
        pattern = rng.choice([name for name in self._range.patterns if name != meant.pattern])
        ground = rng.choice([colour for colour in self._range.colours if colour not in meant])
        return [meant._replace(pattern=pattern), meant._replace(ground=ground)]

    def other(self, rng: Random) -> Look:
        """Anything but the thing that is meant, or that thing with its colours exchanged."""
        meant = self.meant
        while set(look := self._any(rng)) == set(meant):
            pass
        return look

    def surface(self, rng: Random) -> Look:
        """A wall's or a floor's, in a muted colour."""
        grey = rng.uniform(0.4, 0.85)
        red, green, blue = (grey + rng.uniform(-0.12, 0.12) for _ in range(3))
        shade = rng.uniform(0.65, 0.9)
        lines = (red * shade, green * shade, blue * shade)
        return Look(rng.choice(self._range.surfaces), (red, green, blue), lines)

    def _any(self, rng: Random) -> Look:
        ground, figure = rng.sample(self._range.colours, 2)
        return Look(rng.choice(self._range.patterns), ground, figure)
