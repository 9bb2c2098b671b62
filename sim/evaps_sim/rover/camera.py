"""A colour camera that needs no graphics library.

It is level and all things stand upright, so a fan of rays at each of a few heights tells what
every pixel shows.
"""

import math
from random import Random

import numpy as np
from numpy.typing import NDArray

from .looks import TEXELS, Look
from .physics import Rover
from .room import WALL_HEIGHT, Block, Pose

_RAYS_PER_COLUMN = 2
_FAN_HEIGHTS = (0.1, 0.55, 0.8, 1.25)
_REACH = 30.0
_WALKER = Block(Pose(0, 0, 0), 0.4, 0.4, 1.7, True, Look("plain", (0.2, 0.25, 0.35), (0, 0, 0)))
_CEILING = 0.9
_NOISE = 3.0


class Camera:
    def __init__(
        self,
        rover: Rover,
        position: tuple[float, float, float],
        size: tuple[int, int],
        focal_length: float,
        seed: int,
    ) -> None:
        self._rover, self._position = rover, position
        self._rng = np.random.default_rng(seed)
        columns, rows = size[0] * _RAYS_PER_COLUMN, size[1]
        left = ((columns - 1) / 2 - np.arange(columns)) / (focal_length * _RAYS_PER_COLUMN)
        up = ((rows - 1) / 2 - np.arange(rows)) / focal_length
        self._rays = np.stack([np.ones_like(left), left, np.zeros_like(left)], axis=1)
        self._rise = up[:, None].astype(np.float32)

        room = rover.room
        decor = Random(room.decor)
        floor, wall = room.catalogue.surface(decor), room.catalogue.surface(decor)
        # Rows are numbered as Rover.cast numbers what a ray meets. The last serves all walkers.
        blocks = [_WALKER, *room.blocks, _WALKER]
        self._shapes = np.array([(*b.centre, b.length, b.width, b.height, b.round) for b in blocks])
        looks = [floor]
        for block in blocks[1:]:
            is_wall = block.height == WALL_HEIGHT
            looks.append(block.look or (wall if is_wall else room.catalogue.other(decor)))
        self._light_from = decor.uniform(0, math.tau)
        brightness = decor.uniform(0.6, 1.05)
        self._light = np.array([brightness * decor.uniform(0.9, 1.1) for _ in range(3)], np.float32)
        self._textures = np.stack([look.texture() for look in looks]) * self._light

    def picture(self) -> NDArray[np.uint8]:
        rover, (forward, left, eye_height) = self._rover, self._position
        change = rover.room.change
        if change and rover.seconds >= change.at:
            self._textures[1 + change.block] = change.look.texture() * self._light
        eye = np.array(rover.pose.ahead(forward, left))[:, None]
        cos, sin = math.cos(rover.pose.heading), math.sin(rover.pose.heading)
        directions = np.array([[cos, -sin], [sin, cos]]) @ self._rays[:, :2].T

        horizon = len(self._rise) // 2
        texels = np.zeros((len(self._rise), len(self._rays)), np.int32)
        shade = np.zeros(texels.shape, np.float32)
        depth = np.minimum(eye_height / -self._rise[horizon:], _REACH)
        x, y = (np.float32(eye[axis]) + depth * np.float32(directions[axis]) for axis in (0, 1))
        texels[horizon:], shade[horizon:] = _texel(y) * TEXELS + _texel(x), 0.9
        fans = [rover.cast((forward, left, height), self._rays, _REACH) for height in _FAN_HEIGHTS]
        # What a lower fan meets is never farther, so it is painted later.
        for index in reversed(range(len(fans))):
            depths, met = fans[index]
            new = np.flatnonzero((met >= 0) & (met != fans[index - 1][1] if index else True))
            depths, met = depths[new], np.minimum(met[new], len(self._shapes) - 1)
            u, tops, lit = self._faces(met, eye + depths * directions[:, new])
            z = eye_height + self._rise * depths.astype(np.float32)
            covered = (z >= 0) & (z < tops.astype(np.float32))
            v = z / np.where(tops == WALL_HEIGHT, 1, tops).astype(np.float32)
            shown = met * TEXELS**2 + _texel(u) + _texel(v) * TEXELS
            texels[:, new] = np.where(covered, shown, texels[:, new])
            shade[:, new] = np.where(covered, lit.astype(np.float32), shade[:, new])

        colours = self._textures.reshape(-1, 3).take(texels, axis=0)
        colours *= shade[..., None]
        colours[shade == 0] = _CEILING * self._light
        pixels = _NOISE * self._rng.standard_normal(
            colours[:, ::_RAYS_PER_COLUMN].shape, np.float32
        )
        for first in range(_RAYS_PER_COLUMN):
            pixels += colours[:, first::_RAYS_PER_COLUMN] * (255 / _RAYS_PER_COLUMN)
        return np.asarray(pixels.clip(0, 255), np.uint8)

    def _faces(
        self, met: NDArray[np.int32], points: NDArray[np.float64]
    ) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
        """For each column: its place across the texture, the height of the top, and the light."""
        x, y, heading, length, width, tops, is_round = self._shapes[met].T
        dx, dy, cos, sin = points[0] - x, points[1] - y, np.cos(heading), np.sin(heading)
        along, across = (dx * cos + dy * sin) / length, (dy * cos - dx * sin) / width
        around = np.arctan2(across, along)
        facing = np.where(is_round, around, np.round(around / (math.pi / 2)) * math.pi / 2)
        u = 0.5 + across * np.cos(facing) - along * np.sin(facing)
        u = np.where(is_round, around * 3 / math.tau, u)
        # A wall's pattern repeats every metre, where a thing's is stretched over each face.
        u *= np.where(tops == WALL_HEIGHT, np.where(abs(along) > abs(across), width, length), 1)
        return u, tops, 0.8 + 0.2 * np.cos(heading + facing - self._light_from)


def _texel(coordinates: NDArray[np.floating]) -> NDArray[np.int32]:
    return np.floor(coordinates * TEXELS).astype(np.int32) & (TEXELS - 1)
