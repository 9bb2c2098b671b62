"""A world's queryables and topics."""

import contextlib
import json
import threading
from collections.abc import Callable, Iterator

import zenoh
from zenoh.handlers import Callback

from . import pictures
from .protocol import Json, Refusal, World
from .simulator import Simulator


@contextlib.contextmanager
def serving(
    session: zenoh.Session, key: str, simulator: Simulator, on_failure: Callable[[str], None]
) -> Iterator[None]:
    """Answers under `key` until the block ends. `on_failure` hears of a broken engine."""
    publishers = {
        name: session.declare_publisher(
            f"{key}/{name}", congestion_control=zenoh.CongestionControl.BLOCK, express=True
        )
        for name in pictures.NAMES
    }
    world = World(simulator, lambda name, message: publishers[name].put(message))
    turn = threading.Lock()
    is_open = True

    def declare(name: str, handle: Callable[[bytes], Json]) -> "zenoh.Queryable[None]":
        own_key = zenoh.KeyExpr(f"{key}/{name}")

        def answer(query: zenoh.Query) -> None:
            failure = None
            with turn, query:
                try:
                    if not is_open:
                        raise Refusal("the world is shutting down", "world")
                    reply = handle(query.payload.to_bytes() if query.payload else b"")
                except Refusal as refusal:
                    reply = refusal.reply()
                except Exception as error:  # ViZDoom's exceptions share no narrower base.
                    failure = f"the engine failed: {error}"
                    reply = Refusal(failure, "world").reply()
                query.reply(own_key, json.dumps(reply), encoding=zenoh.Encoding.APPLICATION_JSON)
            if failure:
                on_failure(failure)

        # Answering on zenoh's own thread saves a hand-over for each step.
        return session.declare_queryable(own_key, Callback(answer, indirect=False))

    with declare("reset", world.reset), declare("step", world.step):
        try:
            yield
        finally:
            with turn:
                is_open = False
