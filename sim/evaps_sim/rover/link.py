"""The rover's end of a zenoh session, on the plain keys of the ROS 2 bridge."""

import queue
import time
from collections.abc import Iterable, Iterator
from types import TracebackType

import zenoh
from zenoh.handlers import Callback

from . import messages
from .messages import Message
from .physics import REST, TICK, Twist

_COMMAND_TIMEOUT = 0.5


class Link:
    def __init__(self, session: zenoh.Session) -> None:
        self._session = session
        self._publishers: dict[str, zenoh.Publisher] = {}
        self._commands: queue.SimpleQueue[Twist] = queue.SimpleQueue()
        self._held, self._held_since = REST, 0.0
        self._subscriber = session.declare_subscriber(
            "cmd_vel", Callback(self._hear, indirect=False)
        )

    def __enter__(self) -> "Link":
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._subscriber.undeclare()  # type: ignore[no-untyped-call]

    def _hear(self, sample: zenoh.Sample) -> None:
        # A base that cannot read a command stops.
        self._commands.put(messages.read_twist(sample.payload.to_bytes()) or REST)

    def send(self, sent: Iterable[Message]) -> None:
        for message in sent:
            if message.topic not in self._publishers:
                self._publishers[message.topic] = self._session.declare_publisher(
                    message.topic.lstrip("/"), congestion_control=zenoh.CongestionControl.BLOCK
                )
            self._publishers[message.topic].put(message.payload)

    def newest_command(self, wait: float = 0.0) -> Twist | None:
        """The last of those that came since the previous call, or the first within `wait`."""
        try:
            command = self._commands.get(timeout=wait)
        except queue.Empty:
            return None
        while not self._commands.empty():
            command = self._commands.get()
        return command

    def standing_command(self) -> Twist:
        """What a base does in real time: it holds a command, and halts if none follows."""
        if (command := self.newest_command()) is not None:
            self._held, self._held_since = command, time.monotonic()
        return self._held if time.monotonic() - self._held_since < _COMMAND_TIMEOUT else REST


def real_time() -> Iterator[int]:
    """Counts ticks as they fall due. Time lost to a stall is not made up in a rush."""
    due, tick = time.monotonic(), 0
    while True:
        yield tick
        tick += 1
        due = max(due + TICK, time.monotonic() - TICK)
        time.sleep(max(0.0, due - time.monotonic()))
