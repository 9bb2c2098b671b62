"""The world protocol's requests and replies, apart from their transport."""

import json
import time
from collections.abc import Callable
from typing import Any

from . import pictures
from .scene import SEEDS
from .simulator import Observation, Simulator

Json = dict[str, Any]
MAX_REQUEST_BYTES = 65536


class Refusal(Exception):
    """A request that gets the failure reply."""

    def __init__(self, message: str, code: str = "bad_input") -> None:
        super().__init__(message)
        self.code = code

    def reply(self) -> Json:
        return {"format": 1, "error": {"code": self.code, "message": str(self)}}


class World:
    """Numbers the episodes, stamps the replies, and publishes each one's pictures first."""

    def __init__(self, simulator: Simulator, publish: Callable[[str, bytes], None]) -> None:
        self._simulator = simulator
        self._publish = publish
        self._episode: int | None = None
        # From the clock, so that an episode from before a restart is not taken for a new one.
        self._next_episode = time.time_ns() // 1000
        self._stamp = 0

    def reset(self, payload: bytes) -> Json:
        request = _parse(payload)
        observation = self._simulator.reset(_seed(request), _wanted(request))
        self._episode = self._next_episode
        self._next_episode += 1
        return self._reply(observation)

    def step(self, payload: bytes) -> Json:
        request = _parse(payload)
        episode, action = request.get("episode"), request.get("action")
        if type(episode) is not int:
            raise Refusal('"episode" must be the whole number that reset replied with')
        actions = self._simulator.actions
        if not isinstance(action, str) or action not in actions:
            raise Refusal(f'"action" is {_shown(action)}; use one of {", ".join(actions)}')
        if episode != self._episode:
            raise Refusal(
                f"episode {_shown(episode)} is not the latest: another client has reset"
                " this world, or it has restarted; reset it again",
                "world",
            )
        return self._reply(self._simulator.step(action, _wanted(request)))

    def _reply(self, observation: Observation) -> Json:
        self._stamp = max(self._stamp + 1, time.time_ns())
        sec, nanosec = divmod(self._stamp, 1_000_000_000)
        for name, picture in observation.pictures.items():
            self._publish(name, picture.to_cdr(sec, nanosec, name))
        return {
            "episode": self._episode,
            "stamp": {"sec": sec, "nanosec": nanosec},
            "percepts": observation.percepts,
            "state": observation.state,
            "pictures": list(observation.pictures),
        }


def _parse(payload: bytes) -> Json:
    if len(payload) > MAX_REQUEST_BYTES:
        raise Refusal(f"a request may have at most {MAX_REQUEST_BYTES} bytes", "too_large")
    try:
        request = json.loads(payload)
    except (ValueError, RecursionError) as error:
        raise Refusal(f"the request is not JSON: {error}") from error
    if not isinstance(request, dict):
        raise Refusal(f"the request must be a JSON object, not {_shown(request)}")
    return request


def _seed(request: Json) -> int:
    scene = request.get("scene")
    seed = scene.get("seed") if isinstance(scene, dict) and len(scene) == 1 else None
    if type(seed) is float and seed.is_integer():
        seed = int(seed)
    if type(seed) is not int or not 0 <= seed < SEEDS:
        raise Refusal(
            f'"scene" is {_shown(scene)}; use {{"seed": n}},'
            f" with a whole number n from 0 to {SEEDS - 1}"
        )
    return seed


def _wanted(request: Json) -> tuple[str, ...]:
    wanted = request.get("pictures", True)
    if isinstance(wanted, bool):
        return pictures.NAMES if wanted else ()
    if not isinstance(wanted, list) or any(name not in pictures.NAMES for name in wanted):
        raise Refusal(
            f'"pictures" is {_shown(wanted)}; use true, false'
            f" or a list of some of {', '.join(pictures.NAMES)}"
        )
    return tuple(wanted)


def _shown(value: object) -> str:
    if value is None:
        return "missing"
    text = json.dumps(value)
    return text if len(text) <= 60 else text[:60] + "..."
