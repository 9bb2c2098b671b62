"""Teaches the simulated rover, runs what was learned in fresh rooms, and prints the table.

A row that was interrupted goes on where it stopped. Cells of another build of evaps are run again.
"""

import argparse
import multiprocessing
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

# The matrices are small, and more threads only get in each other's way.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from evaps_sim.client import Failure, Json
from evaps_sim.rover.jobs import JOBS
from evaps_sim.rover.people import HABITS
from evaps_sim.rover.teaching import Teaching

from . import learner, rivals, tables
from .cells import SPLITS, Cell, Results, digest

_CHECKOUT = Path(__file__).parents[2]
_CACHE = _CHECKOUT / "benchmark/cache/driving"
_EIGHT_JOBS = ("wall", "opening", "open-side", "lap", "follow", "roam", "wait", "dock")
_CAMERA_JOBS = ("thing", "sign", "signal")


@dataclass(frozen=True)
class Row:
    """What is measured, and the defaults of the flags."""

    measure: Callable[[Cell], Json]
    jobs: Sequence[str] = _EIGHT_JOBS
    drives: Sequence[int] = (3, 5, 10)
    teachings: int = 20
    rooms: int = 5
    parallel: int = 1
    taught: Mapping[str, Any] = field(default_factory=dict)
    """Further fields of each Teaching."""
    runs_evaps: bool = True


ROWS = {
    "learner": Row(learner.in_lockstep),
    "real-time": Row(learner.in_real_time, drives=[5], teachings=5, rooms=1, parallel=8),
    "one-room": Row(learner.in_lockstep, drives=[5], teachings=8, taught={"one_room": True}),
    "corrected": Row(learner.corrected, drives=[5], teachings=8, taught={"one_room": True}),
    "tutorial": Row(learner.tutorial, ["park"], [3, 10], rooms=1),
    "cost": Row(learner.cost, ["follow"], [5, 50], 1, rooms=0, taught={"at_length": True}),
    "camera": Row(learner.in_lockstep, _CAMERA_JOBS, teachings=10),
    "thing-absent": Row(learner.with_thing_absent, ["thing"], [5], teachings=10),
    "wrong-frames": Row(learner.with_wrong_frames, _CAMERA_JOBS, [5], teachings=10),
    "camera-added": Row(
        learner.in_lockstep, _EIGHT_JOBS[:-1], [5], 10, taught={"sensors": ("laser", "camera")}
    ),
    "no-camera": Row(learner.in_lockstep, _EIGHT_JOBS[:-1], [5], 10),
    "by-hand": Row(learner.by_hand, drives=[0], teachings=4),
    "people": Row(learner.people, (*_EIGHT_JOBS, *_CAMERA_JOBS), [0], 8, runs_evaps=False),
    **{
        model: Row(partial(rivals.tuned, model), teachings=8, runs_evaps=False)
        for model in rivals.MODELS
    },
}
_RIVAL_TUNING = Row(learner.people, drives=[5], teachings=3, rooms=3, runs_evaps=False)


def _cells(row: Row, arguments: argparse.Namespace) -> Iterator[Cell]:
    """Each job gets one teaching before any gets two, so that a part is a fair sample."""
    split = SPLITS[arguments.split]
    habits = arguments.habits or split.habits
    for number in range(arguments.skip, arguments.skip + (arguments.teachings or row.teachings)):
        habit, seed = habits[number % len(habits)], split.first_seed + number
        for job in arguments.jobs or row.jobs:
            for drives in arguments.drives or row.drives:
                teaching, rooms = Teaching(job, habit, seed, **row.taught), arguments.rooms
                places = arguments.evaps, arguments.bags, arguments.failures
                yield Cell(teaching, drives, rooms or row.rooms, split, *places)


def _record(name: str, build: str | None, cell: Cell) -> Json:
    return cell.identity | {"rooms": cell.rooms, "evaps": build} | ROWS[name].measure(cell)


def _show(record: Json, verbose: bool) -> None:
    runs = record.get("runs", [])
    faults = [f"room {room}: {run['fault']}" for room, run in enumerate(runs) if run["fault"]]
    lines = ["{job} {habit} {seed}, {drives} drives".format(**record)]
    if runs:
        lines[0] += f": {len(runs) - len(faults)} of {len(runs)}"
    if verbose and faults:
        skill = (record.get("skill") or "").partition("\nROBOT:")[0].splitlines()
        lines += [line[:200] for line in skill if line and not line.startswith("SKILL")]
        lines += [*record.get("warnings", []), *faults]
    print(*lines, sep="\n    ", file=sys.stderr, flush=True)


def _measure(name: str, arguments: argparse.Namespace, results: Results) -> list[Json]:
    row = ROWS[name]
    if row.runs_evaps and not arguments.evaps.is_file():
        raise Failure(f"{arguments.evaps} does not exist; run `make build`, or pass --evaps")
    build = digest(arguments.evaps.read_bytes()) if row.runs_evaps else None
    cells = list(_cells(row, arguments))

    def is_done(cell: Cell) -> bool:
        record = results.of(cell)
        return bool(record and (record["evaps"], record["rooms"]) == (build, cell.rooms))

    waiting = [cell for cell in cells if not is_done(cell)]
    measure, parallel = partial(_record, name, build), arguments.parallel or row.parallel

    def measured() -> Iterator[Json]:
        if parallel == 1:
            yield from map(measure, waiting)
            return
        # A spawned worker could not import this module. No session is open here, so a fork is safe.
        with multiprocessing.get_context("fork").Pool(parallel) as pool:
            # One worker takes all cells of a teaching, since they share their bags.
            yield from pool.imap_unordered(measure, waiting, len(arguments.drives or row.drives))

    for fresh in measured():
        results.add(fresh)
        _show(fresh, arguments.verbose)
    return [record for cell in cells if (record := results.of(cell))]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m driving", description=__doc__)
    add = parser.add_argument
    add("row", choices=[*ROWS, "tune-rivals", "tables"], help="`tables` prints all kept results")
    add("--split", choices=SPLITS, default="tuning")
    add("--evaps", type=Path, default=_CHECKOUT / "target/release/evaps", metavar="PATH")
    add("--jobs", nargs="+", choices=JOBS, metavar="JOB")
    add("--habits", nargs="+", choices=HABITS, metavar="HABIT", help="taken in turn")
    add("--drives", nargs="+", type=int, metavar="N")
    add("--teachings", type=int, metavar="N")
    add("--skip", type=int, default=0, metavar="N", help="leave out the first N teachings")
    add("--rooms", type=int, metavar="N")
    add("--parallel", type=int, metavar="N")
    add("--results", type=Path, metavar="DIR", help="benchmark/driving for the report split")
    add("--bags", type=Path, default=_CACHE / "bags", metavar="DIR", help="the cache of bags")
    add("--failures", type=Path, metavar="DIR", help="draw each failed run there, with its log")
    add("-v", "--verbose", action="store_true", help="print each failing skill and its faults")
    return parser


def main() -> int:
    parser = _parser()
    arguments = parser.parse_args()
    is_report = arguments.split == "report"
    folder = arguments.results or (_CHECKOUT / "benchmark/driving" if is_report else _CACHE)
    kept = {name: Results(folder / f"{name}.jsonl") for name in ROWS}
    clones = {name: records for name in rivals.MODELS if (records := kept[name].all())}

    def section(name: str, records: list[Json]) -> str:
        return tables.section(name, records, clones if name == "learner" else {})

    try:
        if arguments.row == "tables":
            print(*(section(n, kept[n].all()) for n in ROWS if kept[n].all()), sep="\n", end="")
        elif arguments.row != "tune-rivals":
            print(section(arguments.row, _measure(arguments.row, arguments, kept[arguments.row])))
        elif is_report:
            parser.error("the rivals are tuned on the tuning split")
        else:
            rivals.tune(list(_cells(_RIVAL_TUNING, arguments)))
    except Failure as failure:
        print(f"error: {failure}", file=sys.stderr)
        return 3
    return 0


if __name__ == "__main__":
    sys.exit(main())
