"""The rover on a real zenoh session."""

import io
import queue
import subprocess
import sys

import pytest
from PIL import Image
from processes import eventually

from evaps_sim.bus import open_session
from evaps_sim.client import ask, free_endpoint, started, wait_for
from evaps_sim.rover import messages
from evaps_sim.rover.physics import Twist

SERVE = [sys.executable, "-m", "evaps_sim.rover", "serve", "--exit-with-stdin"]


@pytest.fixture(scope="module")
def session():
    endpoint = free_endpoint()
    with started([*SERVE, "--listen", endpoint]) as rover:
        assert rover.stdout.readline() == b"ready\n"
        with open_session(connect=[endpoint]) as session:
            wait_for(session, "playground/state", rover)
            yield session


def state(session):
    return ask(session, "playground/state", b"")


def travelled_after(session, ticks):
    heard = queue.Queue()
    with session.declare_subscriber("clock", heard.put):
        for _ in range(ticks):
            heard.get(timeout=60)
    return state(session)["travelled"]


def test_each_tick_ends_with_the_clock(session):
    heard = queue.Queue()
    with session.declare_subscriber("*", lambda sample: heard.put(str(sample.key_expr))):
        keys = [heard.get(timeout=60) for _ in range(40)]
    keys = [key for key in keys[keys.index("clock") + 1 :] if key != "tf_static"]
    assert keys[:6] == ["odom", "scan", "clock"] * 2


def test_the_rover_obeys_a_command_and_halts_when_none_follows(session):
    ask(session, "playground/new-room", {"job": "wait"})
    session.put("cmd_vel", messages.twist(0, Twist(0.3)).payload)
    assert eventually(lambda: state(session)["travelled"] > 0.01)
    halted, later = travelled_after(session, ticks=20), travelled_after(session, ticks=5)
    assert later - halted < 0.001
    assert later < 0.3


def test_a_new_room_has_a_new_picture(session):
    def picture():
        (reply,) = session.get("playground/room", timeout=60)
        return Image.open(io.BytesIO(reply.ok.payload.to_bytes()))

    ask(session, "playground/new-room", {"job": "wait"})
    hall = picture()
    assert ask(session, "playground/new-room", {"job": "lap"})["job"] == "lap"
    lap = picture()
    assert hall.height < lap.height
    ask(session, "playground/new-room", {"same": True})
    assert picture().size == lap.size


def test_a_scripted_person_shows_the_job(session):
    ask(session, "playground/new-room", {"job": "wall"})
    assert ask(session, "playground/show", b"")["showing"]
    assert eventually(lambda: state(session)["travelled"] > 0.2)


@pytest.mark.parametrize("request_", [b"{", b"[]", b'{"job": "fly"}', b'{"job": []}', b"\xff"])
def test_a_bad_request_is_refused_and_changes_nothing(session, request_):
    before = state(session)["job"]
    assert ask(session, "playground/new-room", request_)["error"]["message"]
    assert state(session)["job"] == before


def test_the_rover_ends_with_its_parent():
    command = [*SERVE, "--listen", free_endpoint()]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as rover:
        assert rover.stdout.readline() == b"ready\n"
        rover.stdin.close()
        assert rover.wait(timeout=60) == 0
