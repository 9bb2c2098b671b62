import os
import queue
import re
import signal
import struct
import subprocess
import sys
from pathlib import Path

import pytest
from processes import descendants, eventually, is_alive

from evaps_sim.bus import open_session
from evaps_sim.client import WORLD, ask, free_endpoint, started, started_world, wait_for

RESET, STEP = f"{WORLD}/reset", f"{WORLD}/step"
SIM = [sys.executable, "-m", "evaps_sim"]


@pytest.fixture(scope="module")
def session():
    endpoint = free_endpoint()
    with started_world(endpoint) as world, open_session(connect=[endpoint]) as session:
        wait_for(session, STEP, world)
        yield session


def decode_image(message):
    assert message[:4] == b"\0\1\0\0"
    at = 4

    def read(code):
        nonlocal at
        size = struct.calcsize(code)
        at += -at % size + size
        return struct.unpack_from("<" + code, message, at - size)[0]

    def text():
        return bytes(read("B") for _ in range(read("I"))).removesuffix(b"\0").decode()

    stamp = {"sec": read("i"), "nanosec": read("I")}
    text()
    layout = (read("I"), read("I"), text(), read("B"), read("I"))
    assert read("I") == len(message) - at == layout[0] * layout[4]
    return stamp, layout


def test_the_pictures_that_a_reply_lists_come_with_its_stamp(session):
    layouts = {
        "camera": (120, 160, "rgb8", 0, 480),
        "depth": (120, 160, "16UC1", 0, 320),
        "map": (120, 160, "rgb8", 0, 480),
    }
    samples = queue.SimpleQueue()
    with session.declare_subscriber(f"{WORLD}/*", samples.put):
        replies = [ask(session, RESET, {"scene": {"seed": 17}})]
        step = {"episode": replies[0]["episode"], "action": "TURN_LEFT"}
        for wanted in (False, ["map", "depth"], [], True):
            replies.append(ask(session, STEP, step | {"pictures": wanted}))
        listed = [reply["pictures"] for reply in replies]
        assert listed == [list(layouts), [], ["depth", "map"], [], list(layouts)]
        for reply in replies:
            for name in reply["pictures"]:
                sample = samples.get(timeout=60)
                assert str(sample.key_expr) == f"{WORLD}/{name}"
                assert decode_image(sample.payload.to_bytes()) == (reply["stamp"], layouts[name])
    stamps = [(reply["stamp"]["sec"], reply["stamp"]["nanosec"]) for reply in replies]
    assert stamps == sorted(set(stamps))
    assert replies[0]["state"] == {"x": 161, "y": 137, "angle": 120, "ammo": 50, "kills": 0}


def test_only_the_latest_episode_takes_steps(session):
    old, new = (ask(session, RESET, {"scene": {"seed": 2**32 - 1}})["episode"] for _ in range(2))
    assert ask(session, STEP, {"episode": old, "action": "ATTACK"})["error"]["code"] == "world"
    assert ask(session, STEP, {"episode": new, "action": "ATTACK"})["state"]["ammo"] == 49


BAD_SCENES = [None, 17, {}, {"sede": 1}, {"seed": 1, "x": 2}]
BAD_SCENES += [{"seed": seed} for seed in (-1, 2**32, 1.5, "1", True, float("inf"))]


@pytest.mark.parametrize(
    ("key", "request_", "code", "names"),
    [
        (RESET, b"", "bad_input", "JSON"),
        (RESET, b"\xff{", "bad_input", "JSON"),
        (RESET, b"[]", "bad_input", "object"),
        pytest.param(RESET, b"[" * 60_000, "bad_input", "JSON", id="deep"),
        pytest.param(RESET, b" " * 70_000, "too_large", "65536", id="large"),
        *[(RESET, {"scene": scene}, "bad_input", "seed") for scene in BAD_SCENES],
        (RESET, {"scene": {"seed": 1}, "pictures": ["lidar"]}, "bad_input", "lidar"),
        (STEP, {"action": "JUMP"}, "bad_input", "MOVE_FORWARD"),
        (STEP, {"action": ["ATTACK"]}, "bad_input", "action"),
        (STEP, {"action": "ATTACK", "episode": "7"}, "bad_input", "episode"),
        (STEP, {"action": "ATTACK", "pictures": "map"}, "bad_input", "pictures"),
    ],
)
def test_a_bad_request_is_refused_and_changes_nothing(session, key, request_, code, names):
    current = {"episode": ask(session, RESET, {"scene": {"seed": 5}})["episode"]}
    refusal = ask(session, key, current | request_ if key == STEP else request_)
    assert (refusal["format"], refusal["error"]["code"]) == (1, code)
    assert names in refusal["error"]["message"]
    assert ask(session, STEP, current | {"action": "ATTACK"})["state"]["ammo"] == 49


def engine_of(world):
    [engine] = (
        pid
        for pid in descendants(world.pid)
        if Path(f"/proc/{pid}/comm").read_text() == "vizdoom\n"
    )
    return engine


@pytest.mark.parametrize("end", ["SIGINT", "SIGTERM", "SIGKILL", "stdin", "Ctrl-C"])
def test_it_leaves_nothing_behind(end, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    with started_world(free_endpoint()) as world:
        family, engine = descendants(world.pid), engine_of(world)
        shared = re.findall(r"/dev/shm/ViZDoom\w+", Path(f"/proc/{engine}/maps").read_text())
        assert shared and any(tmp_path.iterdir())
        if end == "stdin":
            world.stdin.close()
        elif end == "Ctrl-C":
            os.kill(engine, signal.SIGINT)
            world.send_signal(signal.SIGINT)
        else:
            world.send_signal(signal.Signals[end])
        assert world.wait(timeout=60) == (-signal.SIGKILL if end == "SIGKILL" else 0)
    assert eventually(lambda: not any(map(is_alive, family)))
    assert not any(tmp_path.iterdir())
    assert not any(map(os.path.exists, shared))


def test_a_dead_engine_is_reported_and_ends_the_server():
    endpoint = free_endpoint()
    with started_world(endpoint) as world, open_session(connect=[endpoint]) as session:
        wait_for(session, STEP, world)
        engine = engine_of(world)
        os.kill(engine, signal.SIGKILL)
        assert eventually(lambda: not is_alive(engine))
        assert ask(session, RESET, {"scene": {"seed": 1}})["error"]["code"] == "world"
        assert world.wait(timeout=60) == 3


def test_it_can_connect_instead_of_listening():
    endpoint = free_endpoint()
    with (
        open_session(listen=[endpoint]) as session,
        started([*SIM, "--key", "lab/a", "--connect", endpoint]) as world,
    ):
        wait_for(session, "lab/a/reset", world)
        assert ask(session, "lab/a/reset", {"scene": {"seed": 17}})["state"]["x"] == 161


def test_a_port_in_use_is_named():
    endpoint = free_endpoint()
    with open_session(listen=[endpoint]):
        run = subprocess.run([*SIM, "--listen", endpoint], capture_output=True, text=True)
    assert (run.returncode, run.stdout) == (3, "")
    assert endpoint in run.stderr and "Traceback" not in run.stderr
