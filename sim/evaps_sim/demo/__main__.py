"""Recovers a hidden program from five outcomes in ViZDoom, then teaches a simulated rover."""

import argparse
import random
import signal
import sys
from pathlib import Path
from types import FrameType

from ..client import Failure, Json
from . import report, rover, task
from .report import section
from .stage import ROBOT, Stage, set_up

_NO_PROGRAM, _FAILED = 1, 3


def _synthesize(stage: Stage, shown: list[task.Example], engine: str, budget: int) -> Json | None:
    request = {
        "format": 1,
        "examples": [example.outcome() for example in shown],
        "engine": engine,
        "explain": True,
        "budget": budget,
        "deadline_ms": 45_000,
    }
    result = stage.ask(f"evaps/{ROBOT}/synthesize", request)
    tried = result.get("tried", [])
    spent = f"{result['world_actions']} world actions, stop: {result['stop']}"
    section(f"Candidates, in the order tried ({spent})", report.candidates(tried))
    if engine == "evaps":
        section("What repair changed", report.repairs(tried))
    return next((program for program in result["programs"] if program["verified"]), None)


def _demonstrate(stage: Stage, seed: int) -> int:
    print(f"Inference runs on: {stage.status['device']}.")
    rng = random.Random(seed)
    hidden = task.hidden_program(rng)
    *shown, unseen = task.examples(stage, hidden, rng)
    section("The hidden program, which the daemon never sees", [hidden.text])
    section("What it is shown: five starts and ends", map(report.outcome, shown))

    final = _synthesize(stage, shown, "evaps", budget=200)
    if final is None:
        section("The networks alone found no program. Again, with search and a larger budget.")
        final = _synthesize(stage, shown, "full", budget=2000)
    if final is None:
        section("No program fitted all five examples.")
        return _NO_PROGRAM
    section("The final program, verified on all five", final["indented"].splitlines())
    section(
        f"On a scene that it was not shown (seed {unseen.scene['seed']})",
        report.held_out(unseen.trace, stage.run(final["text"], unseen.scene)),
    )
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m evaps_sim.demo", description=__doc__)
    parser.add_argument("--evaps", type=Path, default=Path("target/release/evaps"), metavar="PATH")
    parser.add_argument("--seed", type=int, help="repeat an earlier run; fresh by default")
    parser.add_argument("--only", choices=("vizdoom", "rover"), help="run one of the two parts")
    arguments = parser.parse_args()
    endings = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

    def leave(number: int, _: FrameType | None) -> None:
        # A second signal must not cut the clean-up short.
        for ending in endings:
            signal.signal(ending, signal.SIG_IGN)
        sys.exit(128 + number)

    for ending in endings:
        signal.signal(ending, leave)

    seed = random.randrange(10**6) if arguments.seed is None else arguments.seed
    print(f"To repeat this run: make demo DEMO=--seed={seed}")
    status = 0
    try:
        if not arguments.evaps.is_file():
            raise Failure(f"{arguments.evaps} does not exist; run `make build`")
        if arguments.only != "rover":
            print("Starting ViZDoom and the evaps daemon on loopback.", flush=True)
            with set_up(arguments.evaps) as stage:
                status = _demonstrate(stage, seed)
        if arguments.only != "vizdoom":
            print("\nStarting a simulated rover with a noisy laser.", flush=True)
            if not rover.teach_and_run(arguments.evaps.resolve(), seed):
                status = _NO_PROGRAM
    except Failure as failure:
        print(f"error: {failure}", file=sys.stderr)
        return _FAILED
    return status


if __name__ == "__main__":
    sys.exit(main())
