"""evaps learns from the rover and drives it. These run the built program, as test_demo.py does."""

import json
import os
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from random import Random

import pytest
from processes import EVAPS

from evaps_sim.client import free_endpoint
from evaps_sim.rover.product import Takeover, learn, track
from evaps_sim.rover.teaching import Teaching, perform, write_bag

CHECKOUT = Path(__file__).parents[2]


def by_hand(job):
    return (CHECKOUT / f"benches/driving/by_hand/{job}.txt").read_text()


def run(job, skill, **options):
    teaching = Teaching(job, "keys", 0)
    with track(EVAPS) as driven:
        return driven.run(skill, teaching.fresh_trial(0), teaching.fitted, "seed", **options)


@pytest.mark.parametrize("job", ["open-side", "wait", "dock"])
def test_a_skill_written_by_hand_does_its_job(job):
    done = run(job, by_hand(job))
    assert done.fault is None, done.log


def test_the_wrong_skill_fails_the_judge():
    assert "too far right" in run("wall", by_hand("wall").replace("LEFT", "RIGHT")).fault


def test_no_skill_drives_into_the_wall():
    done = run("wall", by_hand("wall").replace("FORWARD UNTIL wall ahead", "FORWARD 9 m"))
    assert done.rover.travelled > 0.5
    assert done.fault and not done.rover.touched


def test_drives_that_only_rests_part_teach_a_skill_for_a_new_room(tmp_path):
    drives = Teaching("wall", "pivot", 0, marks=False).drives(3)
    write_bag(tmp_path / "wall.mcap", (message for drive in drives for message in drive.messages))
    learned = learn(EVAPS, [tmp_path / "wall.mcap"])
    assert learned.verified, learned
    assert learned.program["held_out"]["of"] == 3
    assert run("wall", learned.program["file"]).fault is None


def test_a_takeover_finishes_the_job_and_is_one_more_example(tmp_path):
    teaching = Teaching("wall", "keys", 0)
    trial = teaching.fresh_trial(0)
    bags = [tmp_path / "drives.mcap", tmp_path / "correction.mcap"]
    write_bag(bags[0], (message for drive in teaching.drives(3) for message in drive.messages))
    takeover = Takeover(
        15, lambda rover: perform(trial, teaching.person(rover, Random(0))), bags[1]
    )
    done = run("wall", by_hand("wall").replace("LEFT", "RIGHT"), takeover=takeover)
    assert trial.fault(done.rover, ended_itself=True) is None
    learned = learn(EVAPS, bags)
    assert learned.verified, learned
    assert learned.program["held_out"]["of"] == 4


def test_the_benchmark_keeps_its_results_and_goes_on_where_it_stopped(tmp_path):
    def benchmark(row, teachings):
        flags = f"--jobs wall --drives 3 --rooms 1 --teachings {teachings}".split()
        places = ["--evaps", EVAPS, "--results", tmp_path, "--bags", tmp_path / "bags"]
        environment = os.environ | {"PYTHONPATH": f"{CHECKOUT / 'sim'}:{CHECKOUT / 'benches'}"}
        command = [sys.executable, "-m", "driving", row, *flags, *places]
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=True)

    benchmark("neighbours", 1)
    assert "wall stick 0" in benchmark("learner", 1).stderr
    again = benchmark("learner", 2)
    assert "wall stick 0" not in again.stderr
    for line in ("| wall | 100 |", "| rival neighbours |", "| runs | 2 |", "touched something: 0"):
        assert line in again.stdout
    kept = [json.loads(line) for line in (tmp_path / "learner.jsonl").read_text().splitlines()]
    assert ["TURN_LEFT" in record["skill"] for record in kept] == [True, True]


def learned_with_camera(teaching, drives, folder):
    bag = folder / "drives.mcap"
    write_bag(bag, (message for drive in teaching.drives(drives) for message in drive.messages))
    learned = learn(EVAPS, [bag])
    if any("evaps setup" in warning for warning in learned.warnings):
        assert not os.environ.get("EVAPS_NO_SKIP"), learned.warnings
        pytest.skip("the camera encoder's weights are missing")
    return learned.program["file"]


# A look ties with the first one's choice, and with the ends of the second one's turns.
@pytest.mark.parametrize(("habit", "seed"), [("stick", 0), ("keys", 1)])
def test_the_look_of_a_wall_or_of_free_floor_does_not_replace_a_distance(habit, seed, tmp_path):
    teaching = Teaching("open-side", habit, seed, sensors=("laser", "camera"))
    skill = learned_with_camera(teaching, 5, tmp_path)
    assert "IF more room on the left:" in skill
    assert "THINGS:" not in skill


def test_a_thing_is_learned_from_the_camera_and_missed_when_it_is_gone(tmp_path):
    teaching = Teaching("thing", "pivot", 2)
    skill, trial = learned_with_camera(teaching, 3, tmp_path), teaching.fresh_trial(0)
    assert "TURN_LEFT TO thing 1\nFORWARD TOWARD thing 1 UNTIL" in skill
    others = [block for block in trial.room.blocks if block.look is None]
    emptied = replace(trial, room=replace(trial.room, blocks=others))
    with track(EVAPS) as driven:
        there, gone = (driven.run(skill, it, teaching.fitted, "seed") for it in (trial, emptied))
    assert there.fault is None, there.log
    assert '"thing 1" is not in sight' in gone.log
    assert (gone.status, round(gone.rover.travelled, 1)) == (3, 0)


def test_the_tutorial_on_the_simulated_rover(tmp_path):
    page = (CHECKOUT / "docs/teach.md").read_text().partition("## On your robot")[0]
    blocks = re.findall(r"```(\w+)\n(.*?)```", page, flags=re.DOTALL)
    endpoint = free_endpoint()
    config = (CHECKOUT / "sim/rover.toml").read_text().replace("tcp/127.0.0.1:7449", endpoint)
    (tmp_path / "sim").mkdir()
    (tmp_path / "sim/rover.toml").write_text(config)
    commands = "".join(text for kind, text in blocks if kind == "sh")
    commands = commands.replace(" &\n", f" --listen {endpoint} >&2 &\ntrap 'kill $!' EXIT\n")
    path = f"{EVAPS.parent}:{Path(sys.executable).parent}:{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "PYTHONPATH": str(CHECKOUT / "sim")}
    done = subprocess.run(
        ["sh", "-ec", commands], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "FORWARD 1.2 m" in done.stdout
    assert "show it again" not in done.stderr
    [shown] = [text for kind, text in blocks if kind == "text"]
    numbers = re.compile(r"0\.6\d* m")
    assert numbers.sub("", shown) in numbers.sub("", (tmp_path / "skill.txt").read_text())
