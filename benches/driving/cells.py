"""A cell is one teaching with some number of drives, and the rooms that its result is run in."""

import hashlib
import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from evaps_sim import rover
from evaps_sim.client import Json
from evaps_sim.rover import maps, view
from evaps_sim.rover.jobs import JOBS
from evaps_sim.rover.people import HABITS, TUNING_HABITS
from evaps_sim.rover.product import Run
from evaps_sim.rover.teaching import EPOCH, FIRST_REPORT_SEED, Teaching, write_bag
from evaps_sim.rover.trials import Trial

_NANOSECONDS_PER_DRIVE = 600 * 10**9
_NOT_IN_BAGS = ("__main__", "link", "playground", "product", "view")


@dataclass(frozen=True)
class Split:
    first_seed: int
    habits: tuple[str, ...]
    maps: tuple[str, ...]


SPLITS = {
    "tuning": Split(0, TUNING_HABITS, maps.TUNING_MAPS),
    "report": Split(FIRST_REPORT_SEED, tuple(HABITS), maps.REPORT_MAPS),
}


@dataclass(frozen=True)
class Cell:
    teaching: Teaching
    drives: int
    rooms: int
    split: Split
    evaps: Path
    bag_cache: Path
    failures: Path | None
    """Where to leave a picture and a log of each failed run."""

    @property
    def identity(self) -> Json:
        job, habit, seed = self.teaching.job, self.teaching.habit, self.teaching.seed
        return {"job": job, "habit": habit, "seed": seed, "drives": self.drives}

    @property
    def name(self) -> str:
        return "-".join(map(str, self.identity.values()))

    def bags(self) -> list[Path]:
        """One for each drive, so that a longer teaching begins with a shorter one's bags."""
        teaching = self.teaching
        folder = self.bag_cache / _simulator_digest() / digest(repr(teaching).encode())
        folder.mkdir(parents=True, exist_ok=True)
        stem = f"{teaching.job}-{teaching.habit}-{teaching.seed}"
        bags = [folder / f"{stem}-{number}.mcap" for number in range(self.drives)]
        for number, bag in enumerate(bags):
            if not bag.exists():
                drive = teaching.drive(number, EPOCH + number * _NANOSECONDS_PER_DRIVE)
                write_bag(bag, drive.messages)
        return bags

    def map_of(self, room: int) -> str | None:
        """Two rooms in five are cut from a map, for the jobs that maps suit."""
        if JOBS[self.teaching.job].on_map is None or room % 5 not in (1, 3):
            return None
        return self.split.maps[(self.teaching.seed + room // 2) % len(self.split.maps)]

    def trial(self, room: int) -> Trial:
        name = self.map_of(room)
        return self.teaching.fresh_trial(room, maps.test_map(name) if name else None)

    def outcome(self, room: int, trial: Trial, run: Run) -> Json:
        if run.fault and self.failures:
            self.failures.mkdir(parents=True, exist_ok=True)
            stem = f"{self.name}-room{room}"
            view.from_above(run.rover, trial.sketch).save(self.failures / f"{stem}.png")
            (self.failures / f"{stem}.txt").write_text(f"{run.fault}\n\n{run.log}")
        return {
            "fault": run.fault,
            "touched": run.rover.touched,
            "seconds": round(run.rover.seconds, 1),
            "map": self.map_of(room),
        }


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:12]


@cache
def _simulator_digest() -> str:
    files = sorted(Path(rover.__file__).parent.glob("*.py"))
    return digest(b"".join(file.read_bytes() for file in files if file.stem not in _NOT_IN_BAGS))


class Results:
    """One row's records, a line of JSON for each cell. A later record replaces an earlier one."""

    def __init__(self, path: Path) -> None:
        self._path = path
        lines = path.read_text().splitlines() if path.exists() else []
        self._records = {self._key(record): record for record in map(json.loads, lines)}

    @staticmethod
    def _key(record: Json) -> tuple[str, int, int, str]:
        return record["job"], record["drives"], record["seed"], record["habit"]

    def all(self) -> list[Json]:
        return [self._records[key] for key in sorted(self._records)]

    def of(self, cell: Cell) -> Json | None:
        return self._records.get(self._key(cell.identity))

    def add(self, record: Json) -> None:
        self._records[self._key(record)] = record
        self._path.parent.mkdir(parents=True, exist_ok=True)
        partial = self._path.with_suffix(".partial")
        partial.write_text("".join(json.dumps(record) + "\n" for record in self.all()))
        partial.replace(self._path)
