"""Pictures, from the engine's buffers to ROS 2 messages."""

import math
import struct
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .scene import ROOM_HEIGHT, ROOM_WIDTH

NAMES = ("camera", "depth", "map")

_UNITS_PER_METRE = 32
_UNITS_PER_DEPTH_LEVEL = 7.2
# The engine rounds down, so a level stands for the middle of its range; none of them is 0.
_MILLIMETRES = ((np.arange(256) + 0.5) * _UNITS_PER_DEPTH_LEVEL / _UNITS_PER_METRE * 1000).astype(
    "<u2"
)

_MAP_PIXELS_PER_UNIT = 0.24
_MARKER_REACH = 10


class Picture(NamedTuple):
    encoding: str
    pixels: NDArray[np.uint8] | NDArray[np.uint16]

    def to_cdr(self, sec: int, nanosec: int, frame_id: str) -> bytes:
        """A `sensor_msgs/Image`, in little-endian CDR."""
        height, width = self.pixels.shape[:2]
        size = self.pixels.nbytes
        fields = _with_string(struct.pack("<iI", sec, nanosec), frame_id)
        fields = _aligned(fields) + struct.pack("<II", height, width)
        is_bigendian = b"\0"
        fields = _aligned(_with_string(fields, self.encoding) + is_bigendian)
        fields += struct.pack("<II", size // height, size)
        return b"\0\1\0\0" + fields + self.pixels.tobytes()


def _aligned(fields: bytes) -> bytes:
    return fields + bytes(-len(fields) % 4)


def _with_string(fields: bytes, text: str) -> bytes:
    data = text.encode() + b"\0"
    return _aligned(fields) + struct.pack("<I", len(data)) + data


def camera(screen: NDArray[np.uint8]) -> Picture:
    return Picture("rgb8", screen)


def depth(levels: NDArray[np.uint8]) -> Picture:
    return Picture("16UC1", _MILLIMETRES.take(levels))


def automap(pixels: NDArray[np.uint8], x: float, y: float, angle: float) -> Picture:
    """Marks the player's pose, since the engine's own mark vanishes in a shrunken picture."""
    pixels = pixels.copy()
    height, width = pixels.shape[:2]
    column = round(width / 2 + (x - ROOM_WIDTH / 2) * _MAP_PIXELS_PER_UNIT)
    row = round(height / 2 - (y - ROOM_HEIGHT / 2) * _MAP_PIXELS_PER_UNIT)
    _square(pixels, column, row, 3, (0, 80, 255))
    ahead = math.radians(angle)
    for reach in (4, 7, _MARKER_REACH):
        across, up = round(reach * math.cos(ahead)), round(reach * math.sin(ahead))
        _square(pixels, column + across, row - up, 2, (0, 255, 0))
    return Picture("rgb8", pixels)


def _square(
    pixels: NDArray[np.uint8], column: int, row: int, half: int, colour: tuple[int, int, int]
) -> None:
    pixels[max(row - half, 0) : row + half, max(column - half, 0) : column + half] = colour
