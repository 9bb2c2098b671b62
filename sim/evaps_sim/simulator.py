"""What the world protocol asks of a simulator."""

from collections.abc import Collection, Mapping
from typing import Protocol


class Drawing(Protocol):
    def to_cdr(self, sec: int, nanosec: int, frame_id: str) -> bytes:
        """A ROS 2 message with this header."""


class Seen(Protocol):
    @property
    def percepts(self) -> list[str]: ...

    @property
    def state(self) -> dict[str, float]: ...

    @property
    def pictures(self) -> Mapping[str, Drawing]: ...


class Simulator(Protocol):
    """It runs one episode at a time, and draws those of the `wanted` pictures that it has."""

    @property
    def actions(self) -> Collection[str]: ...

    def reset(self, seed: int, wanted: Collection[str] = ()) -> Seen: ...

    def step(self, action: str, wanted: Collection[str] = ()) -> Seen: ...
