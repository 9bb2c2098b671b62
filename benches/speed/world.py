"""Observations from task files, and from the world over zenoh."""

import base64
import io
import queue
import time
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from evaps_sim.bus import open_session
from evaps_sim.client import WORLD, Json, ask

_HEIGHT, _WIDTH = 120, 160


@dataclass(eq=False)
class Observation:
    # 1 where a percept holds, and else -1.
    percepts: list[float]
    state: list[float]
    millimetres: NDArray[Any] | None = None
    map: NDArray[Any] | None = None

    @classmethod
    def read(cls, seen: Json, domain: Json) -> "Observation":
        percepts = [1.0 if name in seen["percepts"] else -1.0 for name in domain["percepts"]]
        pictures = [
            np.asarray(Image.open(io.BytesIO(base64.b64decode(seen[name].partition(",")[2]))))
            for name in ("depth", "map")
            if name in seen
        ]
        return cls(percepts, [seen["state"][name] for name in domain["numbers"]], *pictures)


class World:
    def __init__(self, endpoint: str, domain: Json) -> None:
        self.seconds = 0.0
        self._domain, self._episode = domain, 0
        self.session = open_session(connect=[endpoint])
        self._inboxes = {name: queue.SimpleQueue[bytes]() for name in ("depth", "map")}
        self._subscribers = [self._subscribe(name) for name in self._inboxes]
        while ask(self.session, f"{WORLD}/step", b"") is None:
            time.sleep(0.005)

    def reset(self, scene: Json) -> None:
        self._observe("reset", {"scene": scene}, False)

    def step(self, action: int, has_pictures: bool) -> Observation:
        request = {"episode": self._episode, "action": self._domain["actions"][action]}
        return self._observe("step", request, has_pictures)

    def _subscribe(self, name: str) -> object:
        put = self._inboxes[name].put
        return self.session.declare_subscriber(
            f"{WORLD}/{name}", lambda sample: put(sample.payload.to_bytes())
        )

    def _observe(self, verb: str, request: Json, has_pictures: bool) -> Observation:
        began = time.perf_counter()
        request["pictures"] = list(self._inboxes) if has_pictures else False
        reply = ask(self.session, f"{WORLD}/{verb}", request) or {}
        self._episode = reply["episode"]
        seen = Observation.read(reply, self._domain)
        if has_pictures:
            # A message ends with its pixels.
            depth, colours = (inbox.get(timeout=10) for inbox in self._inboxes.values())
            pixels = _HEIGHT * _WIDTH
            seen.millimetres = np.frombuffer(depth[-2 * pixels :], "<u2").reshape(_HEIGHT, _WIDTH)
            seen.map = np.frombuffer(colours[-3 * pixels :], np.uint8).reshape(_HEIGHT, _WIDTH, 3)
        self.seconds += time.perf_counter() - began
        return seen
