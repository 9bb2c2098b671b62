"""These run the built program: the one that EVAPS names, or that of `make build`."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from processes import EVAPS, descendants, eventually, is_alive

from evaps_sim.demo import report
from evaps_sim.demo.stage import ROBOT, set_up

CHECKOUT = Path(__file__).parents[2]
DEMO = [sys.executable, "-m", "evaps_sim.demo", "--evaps", str(EVAPS), "--seed", "1"]
CLIENT = CHECKOUT / "examples/client.py"


def test_the_plain_client_gets_a_program_from_the_daemon():
    with set_up(EVAPS) as stage:
        command = [sys.executable, CLIENT, stage.daemon_endpoint, ROBOT]
        program = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    assert program == "DEF run m( WHILE c( not c( INTARGET Demon c) c) w( TURN_LEFT w) ATTACK m)\n"


def test_the_docs_show_the_client_as_it_is():
    assert CLIENT.read_text() in (CHECKOUT / "docs/python-client.md").read_text()


@pytest.mark.parametrize(("ending", "status"), [(None, 0), ("Ctrl-C", 130), ("SIGTERM", 143)])
def test_the_demo_leaves_nothing_behind(ending, status, tmp_path):
    with subprocess.Popen(
        [*DEMO, "--only", "vizdoom"],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env=os.environ | {"TMPDIR": str(tmp_path), "PYTHONUNBUFFERED": "1"},
        start_new_session=True,
    ) as demo:
        assert any(line.startswith("Inference runs on") for line in demo.stdout)
        family = descendants(demo.pid)
        if ending == "Ctrl-C":
            os.killpg(demo.pid, signal.SIGINT)
        elif ending == "SIGTERM":
            demo.terminate()
        output = demo.stdout.read()
    assert demo.returncode == status, output
    assert "Traceback" not in output
    assert len(family) >= 3
    assert eventually(lambda: not any(map(is_alive, family)))
    assert not any(tmp_path.iterdir())
    if ending is None:
        for part in ("proposed", "What repair changed", "verified on all five", "final program: x"):
            assert part in output


def test_the_demo_teaches_the_rover_and_runs_it_in_new_rooms(tmp_path):
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    command = [*DEMO, "--only", "rover"]
    demo = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert demo.returncode == 0, demo.stdout + demo.stderr
    for part in ("SKILL format 1", "TURN_LEFT", "in new room 3", "done as meant"):
        assert part in demo.stdout
    assert not any(tmp_path.iterdir())


def test_a_repair_is_shown_token_by_token():
    assert report.changes("a b c d", "a x c d e") == "a [-b-]{+x+} c d {+e+}"
    assert report.changes("a b c", "a c") == "a [-b-] c"
