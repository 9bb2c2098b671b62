"""Compares evaps with its rivals in Python, at ten times the size, or on two devices."""

import argparse
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from evaps_sim.client import free_endpoint, started_world

from .measure import Measure, print_table

_LEAST_AGREEMENT = 0.98
# The larger tasks are slow to render, so this many times fewer are taken.
_FEWER = 10


@dataclass(frozen=True)
class Bench:
    evaps: Path
    models: Path
    endpoint: str
    scratch: Path

    def tasks(self, per_bucket: int, examples: int = 5) -> Path:
        folder = self.scratch / f"{per_bucket}-{examples}"
        flags = [f"--per-bucket={per_bucket}", f"--examples={examples}"]
        subprocess.run(
            [self.evaps, "--connect", self.endpoint, "tasks", folder, *flags], check=True
        )
        return folder

    def on_evaps(self, tasks: Path, *flags: str) -> Measure:
        solve = [self.evaps, "--connect", self.endpoint, "solve", tasks]
        return Measure.of([*solve, "--models", self.models, *flags])

    def on_python(self, python: object, tasks: Path, *flags: object) -> Measure:
        solve = [python, "-m", "speed.solve", tasks, "--connect", self.endpoint]
        return Measure.of([*solve, "--models", self.models, *flags])


def rivals(bench: Bench, per_bucket: int, torch_python: Path) -> None:
    weights = bench.scratch / "weights.pt"
    subprocess.run([torch_python, "-m", "speed.convert", bench.models, weights], check=True)
    # One task for each bucket first, so that nobody's libraries come from a cold disk.
    for tasks in (bench.tasks(1), bench.tasks(per_bucket)):
        ours = bench.on_evaps(tasks)
        floats, thorough = (bench.on_evaps(tasks, flag) for flag in ("--floats", "--thorough"))
        others = {
            "Eager PyTorch": bench.on_python(torch_python, tasks, "--torch", weights),
            "ONNX Runtime from Python": bench.on_python(sys.executable, tasks),
        }
    print_table({"evaps": ours, "evaps, in floats": floats, "evaps, thorough": thorough, **others})
    slowest = ours.milliseconds(percentile=99) / thorough.milliseconds(percentile=99)
    print(f"evaps takes {slowest:.2f} of its thorough time at p99")
    for name, other in others.items():
        print(
            f"{name}: {other.milliseconds() / ours.milliseconds():.1f} times the median time,",
            f"{other.megabytes() / ours.megabytes():.1f} times the memory,",
            f"{other.first_answer / ours.first_answer:.1f} times as long to the first answer",
        )
    print(
        "Inside ONNX Runtime: {:.1%} in the median task, {:.1%} in all".format(
            *ours.library_shares()
        )
    )
    same = floats.agreement(*others.values())
    print(f"The same program from all, in floats: {same:.1%} of {len(ours.tasks)}")
    print(f"The same program in integers as in floats: {ours.agreement(floats):.1%}")


def growth(bench: Bench, per_bucket: int) -> None:
    usual, larger = (bench.tasks(max(per_bucket // _FEWER, 1), count) for count in (5, 50))
    print("\n| Engine | Ten times the | Median time | Total time | Peak memory |")
    print("| --- | --- | --- | --- | --- |")
    for engine in ("evaps", "full"):
        flag = f"--engine={engine}"
        plain = bench.on_evaps(usual, flag)
        cases = {"examples": (larger, []), "pixels": (usual, ["--pixel-times=10"])}
        if engine == "evaps":
            cases["beam"] = (usual, ["--beam-times=10"])
        for name, (tasks, flags) in cases.items():
            grown = bench.on_evaps(tasks, flag, *flags)
            total, before = (sum(task["own"] for task in one.tasks) for one in (grown, plain))
            median, memory = (
                grown.milliseconds() / plain.milliseconds(),
                grown.megabytes() / plain.megabytes(),
            )
            print(
                f"| {engine} | {name} | {median:.1f} | {total / before:.1f} | {memory:.1f} |",
                flush=True,
            )


def devices(bench: Bench, per_bucket: int, other: str) -> None:
    tasks = bench.tasks(per_bucket)
    rival = bench.on_evaps(tasks, "--device=cuda" if other == "cuda" else "--builtin")
    cpu = bench.on_evaps(tasks, "--floats")
    print_table({"cpu": cpu, other: rival})
    print(f"{other} takes {rival.milliseconds() / cpu.milliseconds():.2f} times the median time")
    print(f"The same program from both: {cpu.agreement(rival):.1%} of {len(cpu.tasks)}")
    if cpu.agreement(rival) < _LEAST_AGREEMENT:
        sys.exit(f"FAILED: they agree on fewer than {_LEAST_AGREEMENT:.0%} of the tasks")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("evaps", type=Path, help="the benchmark `synthesis`, as cargo built it")
    parser.add_argument("--torch", type=Path, metavar="PYTHON", help="measure the rivals")
    parser.add_argument("--growth", action="store_true", help="measure ten times the size")
    parser.add_argument("--against", choices=["cuda", "builtin"], help="compare with the CPU")
    parser.add_argument("--per-bucket", type=int, default=50, help="test tasks of each bucket")
    parser.add_argument("--models", type=Path, default=Path("models"))
    options = parser.parse_args()
    os.environ.update(ORT_DISABLE_TELEMETRY="1", OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    endpoint = free_endpoint()
    with tempfile.TemporaryDirectory(prefix="evaps-bench-") as scratch, started_world(endpoint):
        bench = Bench(options.evaps, options.models, endpoint, Path(scratch))
        if options.torch:
            rivals(bench, options.per_bucket, options.torch)
        if options.growth:
            growth(bench, options.per_bucket)
        if options.against:
            devices(bench, options.per_bucket, options.against)


if __name__ == "__main__":
    main()
