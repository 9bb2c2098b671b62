"""A hidden program, and examples of what it does."""

import random
from typing import NamedTuple

from ..client import Failure, Json
from ..doom import ACTIONS, PERCEPTS
from ..scene import SEEDS
from .stage import Stage

# Whether the condition holds at each example's start. The last example is held out.
_BRANCHES = (True, False, True, False, True, True)
_MOST_SCENES = 2000


class Hidden(NamedTuple):
    """A program that begins by testing `percept`."""

    text: str
    percept: str


class Example(NamedTuple):
    scene: Json
    trace: Json

    def outcome(self) -> Json:
        return {"scene": self.scene, "start": self.trace["start"], "goal": self.trace["end"]}


def hidden_program(rng: random.Random) -> Hidden:
    percept = rng.choice(PERCEPTS)
    first, second, last = rng.sample(list(ACTIONS), 3)
    turn = rng.choice(["TURN_LEFT", "TURN_RIGHT"])
    statement = rng.choice(
        [
            f"IF c( {percept} c) i( {first} i)",
            f"IFELSE c( {percept} c) i( {first} i) ELSE e( {second} e)",
            f"WHILE c( {percept} c) w( {turn} w)",
        ]
    )
    return Hidden(f"DEF run m( {statement} {last} m)", percept)


def examples(stage: Stage, hidden: Hidden, rng: random.Random) -> list[Example]:
    return [_example(stage, hidden, holds, rng) for holds in _BRANCHES]


def _example(stage: Stage, hidden: Hidden, holds: bool, rng: random.Random) -> Example:
    for _ in range(_MOST_SCENES):
        scene = {"seed": rng.randrange(SEEDS)}
        if (hidden.percept in stage.percepts_at_start(scene)) == holds and (
            trace := stage.run(hidden.text, scene)
        ):
            return Example(scene, trace)
    raise Failure(f"{hidden.text} came to an end in none of {_MOST_SCENES} scenes")
