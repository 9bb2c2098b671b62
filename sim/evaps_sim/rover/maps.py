"""Rooms cut from occupancy maps in the format of ROS's map server."""

import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from random import Random

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..client import Failure
from .room import Block, Pose, Room, rectangle, walls

CELL = 0.1
Grid = NDArray[np.bool_]
"""Solid cells, indexed by x and then y."""

TUNING_MAPS = ("nav2/depot.yaml", "nav2/warehouse.yaml")
REPORT_MAPS = ("aws-warehouse/map.yaml",)

# A map saver writes free cells as 254 and unknown ones as 205. Unknown counts as solid.
_DARKEST_FREE = 230
_ATTEMPTS = 200_000
# Solid cells around a map, so that its outer walls can lie in the middle of a cut.
_MARGIN = 45


def test_map(name: str) -> Path:
    checkout = Path(__file__).parents[3]
    return checkout / (os.environ.get("EVAPS_TEST_DATA") or "../shared/data") / "maps" / name


@cache
def load(description: Path) -> Grid:
    try:
        text = description.read_text(encoding="utf-8-sig")
        keys = dict(re.findall(r"""^(\w+):[ \t]*["']?([^"'#\n]*[^"'#\s])""", text, re.MULTILINE))
        resolution = float(keys["resolution"])
        if not 0.001 <= resolution <= 1:
            raise Failure(f"{description} has a resolution of {resolution}; give 0.001 to 1 m")
        grey = np.asarray(Image.open(description.parent / keys["image"]).convert("L"))
    except KeyError as key:
        raise Failure(f"{description} has no {key}; name a map server's YAML file") from None
    except (OSError, ValueError) as error:
        raise Failure(f"cannot read the map {description}: {error}") from None
    if keys.get("negate", "0").lower() in ("1", "true"):
        grey = 255 - grey
    solid: Grid = (grey < _DARKEST_FREE)[::-1].T
    for axis in (0, 1):
        firsts = np.arange(0, solid.shape[axis] - 1, CELL / resolution).astype(int)
        solid = np.logical_or.reduceat(solid, firsts, axis)
    return np.pad(solid, _MARGIN, constant_values=True)


def windows(description: Path, rng: Random, length: float, width: float) -> Iterator[Grid]:
    """Random parts of a map, turned by quarters, for the caller to choose from."""
    turned = [np.rot90(load(description), quarters) for quarters in range(4)]
    along, across = round(length / CELL), round(width / CELL)
    for _ in range(_ATTEMPTS):
        grid = rng.choice(turned)
        x = rng.randrange(max(1, grid.shape[0] - along))
        y = rng.randrange(max(1, grid.shape[1] - across))
        if grid.shape[0] >= along and grid.shape[1] >= across:
            yield grid[x : x + along, y : y + across]
    raise Failure(f"{description} has no place that suits this job; choose another map or job")


def room(window: Grid) -> Room:
    """Covers the solid cells with boxes, and closes the cut with walls."""
    blocks = walls(rectangle(0, 0, window.shape[0] * CELL, window.shape[1] * CELL))
    left = window.copy()
    for x, y in np.argwhere(window).tolist():
        if left[x, y]:
            across = int(np.append(left[x, y:], False).argmin())
            along = int(np.append(window[x:, y : y + across].all(axis=1), False).argmin())
            left[x : x + along, y : y + across] = False
            centre = Pose((x + along / 2) * CELL, (y + across / 2) * CELL, 0)
            blocks.append(Block(centre, along * CELL, across * CELL))
    return Room(blocks)
