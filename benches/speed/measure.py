"""Running a contender on a folder of tasks, and what it took."""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass

from evaps_sim.client import Json


@dataclass(frozen=True)
class Measure:
    tasks: list[Json]
    # From the start of the process, less the time in the world.
    first_answer: float

    @classmethod
    def of(cls, command: Sequence[object]) -> "Measure":
        began, first, tasks = time.perf_counter(), 0.0, []
        with subprocess.Popen([str(part) for part in command], stdout=subprocess.PIPE) as process:
            for line in process.stdout or ():
                first = first or time.perf_counter() - began
                tasks.append(json.loads(line))
        if process.returncode:
            sys.exit(f"{command[0]} ended with status {process.returncode}")
        return cls(tasks, first - tasks[0]["world"])

    def milliseconds(self, key: str = "own", percentile: int = 50) -> float:
        times = [1000 * float(task[key]) for task in self.tasks]
        return statistics.quantiles(times, n=100, method="inclusive")[percentile - 1]

    def megabytes(self) -> float:
        return int(self.tasks[-1]["peak_kb"]) * 1024 / 1e6

    def library_shares(self) -> tuple[float, float]:
        """Of the median task, and of all together."""
        shares = [task["library"] / task["own"] for task in self.tasks]
        inside, whole = (sum(task[key] for task in self.tasks) for key in ("library", "own"))
        return statistics.median(shares), inside / whole

    def agreement(self, *others: "Measure") -> float:
        """The share of tasks on which all give the same first program."""
        each = zip(self.tasks, *(other.tasks for other in others), strict=True)
        return statistics.fmean(len({tuple(one["program"]) for one in same}) == 1 for same in each)


def print_table(measures: dict[str, Measure]) -> None:
    print("\n| | p50, ms | p99, ms | In the world, p50, ms | Peak memory, MB | First answer, ms |")
    print("| --- | --- | --- | --- | --- | --- |")
    for name, one in measures.items():
        times = (one.milliseconds(), one.milliseconds(percentile=99), one.milliseconds("world"))
        cells = [name, *(f"{each:.1f}" for each in times)]
        print("|", " | ".join(cells), f"| {one.megabytes():.0f} | {1000 * one.first_answer:.0f} |")
    print(flush=True)
