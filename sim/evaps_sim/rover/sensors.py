"""What the rover senses, with the faults of cheap hardware."""

import math
from collections.abc import Collection
from random import Random

import numpy as np
from numpy.typing import NDArray

from . import messages
from .camera import Camera
from .messages import Message, Mount
from .physics import Rover
from .room import Room

NAMES = ("laser", "depth", "camera")

_LASER = Mount((0.05, 0.0, 0.22))
_BEARINGS = np.radians(np.arange(-180.0, 180.0))
BEAMS = np.stack([np.cos(_BEARINGS), np.sin(_BEARINGS), np.zeros(360)], axis=1)
_LASER_RANGE = (0.12, 8.0)
_DROPOUTS, _FALSE_ECHOES = 0.015, 0.002

# An optical frame: z looks forward, x to the right and y down.
_CAMERA = Mount((0.1, 0.0, 0.3), (-0.5, 0.5, -0.5, 0.5))
_CAMERA_FRAME = "camera_optical"
_FIELD_OF_VIEW = math.radians(70)
DEPTH_SIZE = (48, 36)
_DEPTH_RANGE = (0.15, 6.0)
_DEPTH_HOLES = 0.04
_COLOUR_SIZE = (160, 120)
_TICKS_PER_COLOUR_FRAME = 2


def _focal_length(size: tuple[int, int]) -> float:
    return size[0] / 2 / math.tan(_FIELD_OF_VIEW / 2)


def _pixel_rays(size: tuple[int, int]) -> NDArray[np.float64]:
    """Each ray goes one metre along the optical axis, so its lengths are depths."""
    left, up = np.meshgrid(*(((n - 1) / 2 - np.arange(n)) / _focal_length(size) for n in size))
    return np.stack([np.ones(left.size), left.ravel(), up.ravel()], axis=1)


_DEPTH_RAYS = _pixel_rays(DEPTH_SIZE)


class Sensors:
    """The fitted sensors of one rover. Odometry is always among them.

    With `elsewhere`, the colour camera shows another room, as a control for experiments.
    """

    def __init__(
        self, rover: Rover, fitted: Collection[str], seed: int, elsewhere: Room | None = None
    ) -> None:
        self._rover = rover
        self._fitted = fitted
        self._rng = np.random.default_rng(seed)
        self._reads = 0
        self._filmed = Rover(elsewhere, rover.pose, Random(seed)) if elsewhere else rover
        self._camera = None
        if "camera" in fitted:
            focal = _focal_length(_COLOUR_SIZE)
            self._camera = Camera(self._filmed, _CAMERA.position, _COLOUR_SIZE, focal, seed)

    def laser(self) -> NDArray[np.float32]:
        """A beam that was lost reads 0, and one that met nothing in range reads inf."""
        nearest, farthest = _LASER_RANGE
        true, _ = self._rover.cast(_LASER.position, BEAMS, farthest)
        true = np.minimum(true, 2 * farthest)
        ranges = true + (0.008 + 0.004 * true) * self._rng.standard_normal(len(true))
        luck = self._rng.random(len(true))
        for beam in np.flatnonzero(luck < _FALSE_ECHOES):
            ranges[beam] = nearest + (true[beam] - nearest) * luck[beam] / _FALSE_ECHOES
        ranges[ranges > farthest] = np.inf
        ranges[luck > 1 - _DROPOUTS] = 0
        return ranges.astype("<f4")

    def depth(self) -> NDArray[np.uint16]:
        """Millimetres along the optical axis, and 0 where there is no reading."""
        nearest, farthest = _DEPTH_RANGE
        true, _ = self._rover.cast(_CAMERA.position, _DEPTH_RAYS, 2 * farthest)
        lost = (true < nearest) | (true > farthest) | (self._rng.random(len(true)) < _DEPTH_HOLES)
        true[lost] = 0
        metres = true + (0.003 * true + 0.003 * true**2) * self._rng.standard_normal(len(true))
        return (metres * 1000).astype("<u2").reshape(DEPTH_SIZE[::-1])

    def calibration(self, now: int) -> list[Message]:
        """The messages that never change."""
        mounts = {"laser": _LASER, _CAMERA_FRAME: _CAMERA}
        sent = [messages.static_transforms(now, mounts)]
        for name, folder, size in (
            ("depth", "depth", DEPTH_SIZE),
            ("camera", "color", _COLOUR_SIZE),
        ):
            if name in self._fitted:
                topic, focal = f"/camera/{folder}/camera_info", _focal_length(size)
                sent.append(messages.camera_info(now, topic, _CAMERA_FRAME, size, focal))
        return sent

    def read(self, now: int, clock: bool = True) -> list[Message]:
        """One tick's messages, with the clock last."""
        sent = [messages.odometry(now, self._rover.odometry, self._rover.measured_velocity)]
        if "laser" in self._fitted:
            sent.append(messages.scan(now, self.laser(), *_LASER_RANGE))
        if "depth" in self._fitted:
            topic = "/camera/depth/image_raw"
            sent.append(messages.image(now, topic, _CAMERA_FRAME, "16UC1", self.depth()))
        if self._camera and self._reads % _TICKS_PER_COLOUR_FRAME == 0:
            self._filmed.pose, self._filmed.path = self._rover.pose, self._rover.path
            topic = "/camera/color/image_raw"
            sent.append(messages.image(now, topic, _CAMERA_FRAME, "rgb8", self._camera.picture()))
        self._reads += 1
        return [*sent, messages.clock(now)] if clock else sent
