"""The rows that measure evaps. Each function turns a cell into its record."""

import re
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from random import Random

from evaps_sim.client import Json
from evaps_sim.rover.physics import Rover
from evaps_sim.rover.product import Learned, Run, Takeover, learn, track
from evaps_sim.rover.teaching import perform
from evaps_sim.rover.trials import Trial

from .cells import Cell

_HERE = Path(__file__).parent
_TUTORIAL_PROGRAM = ["WHILE front clear:", "    FORWARD", "TURN_LEFT"]
_FIRST_PRACTICE_ROOM, _PRACTICE_ROOMS, _MOST_CORRECTIONS = 100, 4, 2
_FIRST_DECOY_ROOM = 200
_APPROACH = 0.3
# A child starts with its parent's peak memory, so a small parent runs the command.
_MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
"""


def program_lines(skill: str) -> list[str]:
    program = re.split(r"^(?:WHERE|ROBOT|THINGS|DOMAIN):", skill, flags=re.MULTILINE)[0]
    skipped = ("#", "SKILL ", "NOT VERIFIED")
    return [line for line in program.splitlines() if line.strip() and not line.startswith(skipped)]


def statements(skill: str) -> int:
    return sum(line.strip() != "ELSE:" for line in program_lines(skill))


def written_by_hand(job: str) -> str | None:
    file = _HERE / "by_hand" / f"{job}.txt"
    return file.read_text() if file.exists() else None


def _described(learned: Learned) -> Json:
    program = learned.program or {}
    return {
        "verified": learned.verified,
        "skill": program.get("file"),
        "held_out": program.get("held_out"),
        "warnings": learned.warnings,
        "error": learned.error,
    }


def _runs(cell: Cell, learned: Json, lockstep: bool = True, wrong_frames: bool = False) -> Json:
    if not learned["verified"]:
        fault = learned["error"] or "the program is not verified"
        return learned | {"runs": [{"fault": fault, "touched": False}] * cell.rooms}
    runs, began = [], time.monotonic()
    with track(cell.evaps) as driven:
        for room in range(cell.rooms):
            trial, seed = cell.trial(room), f"{cell.teaching.seed} {room}"
            # Drawn by chance, so that it is neither always the same branch nor always the other.
            decoy = _FIRST_DECOY_ROOM + Random(seed).randrange(100)
            shown = cell.teaching.fresh_trial(decoy).room if wrong_frames else None
            run = driven.run(learned["skill"], trial, cell.teaching.fitted, seed, lockstep, shown)
            runs.append(cell.outcome(room, trial, run))
    return learned | {"runs": runs, "wall_seconds": round(time.monotonic() - began, 2)}


def _learned(cell: Cell) -> Json:
    return _described(learn(cell.evaps, cell.bags()))


def in_lockstep(cell: Cell) -> Json:
    return _runs(cell, _learned(cell))


def in_real_time(cell: Cell) -> Json:
    return _runs(cell, _learned(cell), lockstep=False)


def with_wrong_frames(cell: Cell) -> Json:
    return _runs(cell, _learned(cell), wrong_frames=True)


def by_hand(cell: Cell) -> Json:
    return _runs(cell, {"verified": True, "skill": written_by_hand(cell.teaching.job)})


def people(cell: Cell) -> Json:
    """The teacher drives the fresh rooms, which shows whether the judge asks too much."""
    runs = []
    for room in range(cell.rooms):
        trial, luck = cell.trial(room), Random(f"{cell.name} {room}")
        rover = Rover(trial.room, trial.start, luck)
        for command in perform(trial, cell.teaching.person(rover, luck)):
            rover.tick(command)
        runs.append(cell.outcome(room, trial, Run(rover, trial.fault(rover, True), "", 0)))
    return {"runs": runs}


def with_thing_absent(cell: Cell) -> Json:
    """A run succeeds if evaps ends it with a failure, and it approaches nothing."""
    learned = _learned(cell)
    if not learned["verified"]:
        return _runs(cell, learned)
    runs = []
    with track(cell.evaps) as driven:
        for room in range(cell.rooms):
            trial = cell.trial(room)
            left = [b for b in trial.room.blocks if b.look != trial.room.catalogue.meant]
            trial = replace(trial, room=replace(trial.room, blocks=left))
            run = driven.run(learned["skill"], trial, cell.teaching.fitted, f"{cell.name} {room}")
            fault = None if run.status else "did not say that the thing is absent"
            if run.rover.travelled > _APPROACH:
                fault = f"drove {run.rover.travelled:.1f} m towards something else"
            said = run.log.strip().rpartition("\n")[2]
            runs.append(cell.outcome(room, trial, replace(run, fault=fault)) | {"said": said})
    return learned | {"runs": runs}


def corrected(cell: Cell) -> Json:
    """After a failure in a practice room, the teacher runs it again and takes over in time."""
    teaching, bags = cell.teaching, cell.bags()
    learned = _described(learn(cell.evaps, bags))
    with track(cell.evaps) as driven, tempfile.TemporaryDirectory() as folder:
        for room in range(_FIRST_PRACTICE_ROOM, _FIRST_PRACTICE_ROOM + _PRACTICE_ROOMS):
            if not learned["verified"] or len(bags) - cell.drives == _MOST_CORRECTIONS:
                break
            trial, seed = teaching.fresh_trial(room), f"{cell.name} {room}"
            run = driven.run(learned["skill"], trial, teaching.fitted, seed)
            if run.fault is None:
                continue
            takeover = _takeover(cell, trial, run, Path(folder) / f"{room}.mcap")
            run = driven.run(learned["skill"], trial, teaching.fitted, seed, takeover=takeover)
            if takeover.bag.exists() and not run.rover.touched:
                bags.append(takeover.bag)
                learned = _described(learn(cell.evaps, bags))
    return _runs(cell, learned) | {"corrections": len(bags) - cell.drives}


def _takeover(cell: Cell, trial: Trial, failed: Run, bag: Path) -> Takeover:
    luck = Random(f"takeover {cell.name} {bag.stem}")
    return Takeover(
        tick=trial.time_to_take_over(failed.rover),
        commands=lambda rover: perform(trial, cell.teaching.person(rover, luck)),
        bag=bag,
    )


def tutorial(cell: Cell) -> Json:
    learned = learn(cell.evaps, cell.bags(), str(_HERE / "tutorial.toml"))
    program = (learned.program or {}).get("indented", "")
    is_meant = learned.verified and program.splitlines() == _TUTORIAL_PROGRAM
    fault = None if is_meant else learned.error or "another program, or not verified"
    record = {"verified": learned.verified, "skill": program}
    return record | {"runs": [{"fault": fault, "touched": False}]}


def cost(cell: Cell) -> Json:
    bags = cell.bags()
    synth = [str(cell.evaps), "synth", *map(str, bags), "--domain", "auto"]
    measured = subprocess.check_output([sys.executable, "-S", "-c", _MEASURE, *synth])
    cpu_seconds, megabytes = map(float, measured.split())
    return _learned(cell) | {"cpu_seconds": round(cpu_seconds, 3), "megabytes": round(megabytes)}
