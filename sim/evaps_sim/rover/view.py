"""A room seen from above."""

import math
from collections.abc import Sequence
from itertools import groupby, pairwise

from PIL import Image, ImageDraw

from ..client import Json
from .looks import Colour
from .physics import RADIUS, Rover
from .room import Block, Point

_FLOOR, _SOLID, _MEANT, _PATH, _WALKER = "#f4f2ec", "#3c4450", "#8fce9b", "#2468d6", "#d9822b"
_METRES_PER_ROW = 0.45


def _hex(colour: Colour) -> str:
    return "#" + bytes(round(255 * channel) for channel in colour).hex()


def plan(rover: Rover) -> Json:
    """Outlines in metres, for the page to draw. The path is the last two minutes'."""

    def outline(block: Block) -> list[Point]:
        if not block.round:
            return block.corners()
        radius, angles = block.length / 2, (step * math.tau / 16 for step in range(16))
        return [block.centre.ahead(radius * math.cos(a), radius * math.sin(a)) for a in angles]

    def rounded(points: Sequence[Sequence[float]]) -> list[Point]:
        return [(round(point[0], 2), round(point[1], 2)) for point in points]

    return {
        "radius": RADIUS,
        "blocks": [rounded(outline(block)) for block in rover.room.blocks],
        "things": [
            {
                "outline": rounded(outline(block)),
                "fill": _hex(look.ground),
                "rim": _hex(look.figure),
            }
            for block in rover.room.blocks
            if (look := block.look)
        ],
        "path": [point for point, _ in groupby(rounded([*rover.path[::4][-300:], rover.pose]))],
        "walkers": rounded(rover.walkers),
    }


def from_above(rover: Rover, meant: Sequence[Point] = (), size: int = 480) -> Image.Image:
    """The room with the rover's true path, over the way that was `meant`."""
    xs, ys = zip(*(c for block in rover.room.blocks for c in block.corners()), strict=True)
    left, top = min(xs) - 0.2, max(ys) + 0.2
    length, width = max(xs) + 0.2 - left, top - min(ys) + 0.2
    scale = size / max(length, width)
    picture = Image.new("RGB", (round(length * scale), round(width * scale)), _FLOOR)
    draw = ImageDraw.Draw(picture)

    def pixels(points: Sequence[Sequence[float]]) -> list[Point]:
        return [((point[0] - left) * scale, (top - point[1]) * scale) for point in points]

    def disc(centre: Sequence[float], radius: float, colour: str) -> None:
        draw.circle(pixels([centre])[0], radius * scale, colour)

    for block in rover.room.blocks:
        colour = _hex(block.look.ground) if block.look else _SOLID
        if block.round:
            disc(block.centre, block.length / 2, colour)
        else:
            draw.polygon(pixels(block.corners()), colour, _SOLID)
        if block.look:
            disc(block.centre, 0.08, _hex(block.look.figure))
    if meant:
        draw.line(pixels(meant), _MEANT, 5)
    draw.line(pixels([rover.path[0], *rover.path]), _PATH, 2)
    for walker in rover.walkers:
        disc(walker, 0.2, _WALKER)
    disc(rover.pose, RADIUS, _PATH)
    draw.line(pixels([rover.pose, rover.pose.ahead(RADIUS)]), _FLOOR, 2)
    return picture


def as_text(rover: Rover) -> list[str]:
    """The room's outlines and the rover's path, from S to E, in characters."""
    marks: dict[tuple[int, int], str] = {}

    def mark(x: float, y: float, character: str) -> None:
        marks[round(-y / _METRES_PER_ROW), round(2 * x / _METRES_PER_ROW)] = character

    for block in rover.room.blocks:
        corners = block.corners()
        for (x0, y0), (x1, y1) in pairwise([*corners, corners[0]]):
            steps = math.ceil(4 * math.hypot(x1 - x0, y1 - y0) / _METRES_PER_ROW)
            for step in range(steps):
                mark(x0 + (x1 - x0) * step / steps, y0 + (y1 - y0) * step / steps, "#")
    for pose in rover.path:
        mark(pose.x, pose.y, ".")
    mark(*rover.path[0][:2], "S")
    mark(*rover.pose[:2], "E")
    rows, columns = (range(min(axis), max(axis) + 1) for axis in zip(*marks, strict=True))
    return ["".join(marks.get((row, column), " ") for column in columns) for row in rows]
