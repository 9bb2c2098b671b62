"""What the world protocol asks of a simulator."""

from collections.abc import Collection
from typing import Any, NamedTuple, Protocol

from numpy.typing import NDArray


class Drawing(Protocol):
    @property
    def pixels(self) -> NDArray[Any]: ...

    def to_cdr(self, sec: int, nanosec: int, frame_id: str) -> bytes:
        """A ROS 2 message with this header."""


class Observation(NamedTuple):
    percepts: list[str]
    state: dict[str, float]
    pictures: dict[str, Drawing]


class Simulator(Protocol):
    """It runs one episode at a time, and draws those of the `wanted` pictures that it has."""

    @property
    def actions(self) -> Collection[str]: ...

    def reset(self, seed: int, wanted: Collection[str] = ()) -> Observation: ...

    def step(self, action: str, wanted: Collection[str] = ()) -> Observation: ...
