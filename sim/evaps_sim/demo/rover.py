"""A scripted person teaches the rover, and evaps drives it through rooms that it was not shown."""

import tempfile
from pathlib import Path

from ..rover import view
from ..rover.jobs import JOBS
from ..rover.product import learn, track
from ..rover.teaching import Teaching, write_bag
from .report import section

_JOB = "opening"
_DRIVES, _NEW_ROOMS = 5, 3


def teach_and_run(evaps: Path, seed: int) -> bool:
    """Whether a program was learned, and did the job in most of the new rooms."""
    teaching = Teaching(_JOB, "stick", seed)
    drives = list(teaching.drives(_DRIVES))
    section("The job, which evaps is never told", [JOBS[_JOB].meaning])
    section(
        f"A scripted person drives it in {_DRIVES} rooms. The first drive, from S to E",
        view.as_text(drives[0].rover),
    )
    with tempfile.TemporaryDirectory(prefix="evaps-demo-") as folder:
        bag = Path(folder) / "drives.mcap"
        write_bag(bag, (message for drive in drives for message in drive.messages))
        learned = learn(evaps, [bag])
    if learned.program is None or not learned.verified:
        section(
            "No program explains these drives.", filter(None, [learned.error, *learned.warnings])
        )
        return False
    skill = learned.program["file"]
    section("What `evaps synth` learns from the bag's laser and odometry", skill.splitlines())

    successes = 0
    with track(evaps) as driven:
        for number in range(1, _NEW_ROOMS + 1):
            run = driven.run(skill, teaching.fresh_trial(number), teaching.fitted, str(seed))
            verdict = f"failed, {run.fault}" if run.fault else "done as meant"
            section(f"`evaps run` in new room {number}: {verdict}", view.as_text(run.rover))
            successes += run.fault is None
    return successes > _NEW_ROOMS / 2
