"""Prints what requests cost the ViZDoom world, and how often each percept holds at a start."""

import collections
import itertools
import random
from collections.abc import Callable
from pathlib import Path

import zenoh

from .bus import open_session
from .client import WORLD, Failure, Json, ask, free_endpoint, started_world, wait_for
from .doom import ACTIONS, PERCEPTS

_REQUESTS = 1000


def _cpu_ms(pid: int) -> float:
    """Of a process and its descendants."""
    total = 0.0
    for thread in Path(f"/proc/{pid}/task").iterdir():
        total += int((thread / "schedstat").read_text().split()[0]) / 1e6
        total += sum(_cpu_ms(int(child)) for child in (thread / "children").read_text().split())
    return total


def _measure(session: zenoh.Session, pid: int) -> None:
    def request(verb: str, pictures: bool, **fields: object) -> Json:
        reply = ask(session, f"{WORLD}/{verb}", {"pictures": pictures, **fields})
        if reply is None or "error" in reply:
            raise Failure(f"{verb} failed: {reply}")
        return reply

    def cost(name: str, send: Callable[[], object]) -> None:
        before = _cpu_ms(pid)
        for _ in range(_REQUESTS):
            send()
        print(f"{(_cpu_ms(pid) - before) / _REQUESTS:5.2f} ms  {name}")

    seeds = itertools.count()
    holding: collections.Counter[str] = collections.Counter()
    cost(
        "reset to a new scene",
        lambda: holding.update(request("reset", False, scene={"seed": next(seeds)})["percepts"]),
    )
    cost("reset to a known scene", lambda: request("reset", False, scene={"seed": 0}))
    cost("the same, with three pictures", lambda: request("reset", True, scene={"seed": 0}))
    episode = request("reset", False, scene={"seed": 0})["episode"]
    moves = [action for action in ACTIONS if action != "ATTACK"]
    choose = random.Random(0).choice
    cost("new step", lambda: request("step", False, episode=episode, action=choose(moves)))
    cost(
        "the same, with three pictures",
        lambda: request("step", True, episode=episode, action=choose(moves)),
    )
    for percept in PERCEPTS:
        print(f"{holding[percept] / _REQUESTS:8.0%}  {percept}")


def main() -> None:
    endpoint = free_endpoint()
    with (
        started_world(endpoint) as world,
        open_session(connect=[endpoint]) as session,
        session.declare_subscriber(f"{WORLD}/*", lambda _: None),
    ):
        wait_for(session, f"{WORLD}/step", world)
        _measure(session, world.pid)


if __name__ == "__main__":
    main()
