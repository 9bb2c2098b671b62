import json
import math
import struct
import subprocess
import sys
from pathlib import Path
from random import Random

import numpy as np
import pytest
from processes import EVAPS

from evaps_sim.client import free_endpoint, started
from evaps_sim.rover import world
from evaps_sim.rover.world import ACTIONS, PERCEPTS, Rooms

tomllib = pytest.importorskip("tomllib")
CHECKOUT = Path(__file__).parents[2]
DOMAIN = tomllib.loads((CHECKOUT / "config/domains/rover-world.toml").read_text())


def episode(seed, actions, wanted=()):
    rooms = Rooms()
    return [rooms.reset(seed, wanted), *(rooms.step(action, wanted) for action in actions)]


def free_way_ahead(seen):
    """Metres, by the map as the domain places it."""
    cells, state = seen.pictures["map"].pixels, seen.state
    (left, right), (bottom, top) = DOMAIN["map_bounds"].values()
    for metres in np.arange(0, 9, 0.01):
        x = state["x"] + metres * math.cos(math.radians(state["angle"]))
        y = state["y"] + metres * math.sin(math.radians(state["angle"]))
        row = int((y - bottom) / (top - bottom) * cells.shape[0])
        if cells[row, int((x - left) / (right - left) * cells.shape[1])]:
            return metres
    raise AssertionError("the room is open")


def test_the_domain_names_what_the_world_has():
    assert (DOMAIN["actions"], DOMAIN["percepts"]) == (list(ACTIONS), list(PERCEPTS))
    assert set(DOMAIN["state"]) == set(Rooms().reset(0).state)


def test_an_episode_repeats_whatever_came_before():
    plans = [(seed % 2, Random(seed).choices(list(ACTIONS), k=6)) for seed in range(6)]

    def play(seed, actions):
        seen = episode(seed, actions, ["depth"])
        return [(one.percepts, one.state, one.pictures["depth"].pixels.tobytes()) for one in seen]

    first = [play(*plan) for plan in plans]
    for memory in (world._scene, world._moved, world._percepts):
        memory.cache_clear()
    assert [play(*plan) for plan in reversed(plans)] == first[::-1]


def test_the_map_shows_what_blocks_the_way_and_the_depth_camera_sees_it():
    steps, errors = {True: [], False: []}, []
    for seed in range(80):
        start, end = episode(seed, ["FORWARD"], ["map", "depth"])
        way = free_way_ahead(start)
        assert way > 0.65 or "front clear" not in start.percepts
        moved = math.dist(*((seen.state["x"], seen.state["y"]) for seen in (start, end)))
        if "front clear" in start.percepts or way < 0.33:
            steps["front clear" in start.percepts].append(moved)
        errors.append(np.median(start.pictures["depth"].pixels[17:19, 23:25]) / 1000 + 0.1 - way)
    assert np.median(steps[True]) == pytest.approx(0.3, abs=0.02)
    assert np.median(steps[False]) < 0.2
    assert np.median(np.abs(errors)) < 0.05


def test_the_map_is_an_occupancy_grid():
    message = Rooms().reset(3, ["map"]).pictures["map"].to_cdr(7, 8, "map")
    assert struct.unpack_from("<II", message, 4) == (7, 8)
    cell, width, height = struct.unpack_from("<fII", message, 28)
    (left, right), (bottom, top) = DOMAIN["map_bounds"].values()
    assert (cell * width, cell * height) == pytest.approx((right - left, top - bottom))
    assert struct.unpack_from("<2d", message, 44) == (left, bottom)
    assert set(message[-width * height :]) == {0, 100, 255}


def test_evaps_finds_a_program_in_this_world_with_its_built_in_bundle(tmp_path):
    def outcome(seed):
        rooms = Rooms()
        start = seen = rooms.reset(seed)
        steps = 0
        while "front clear" in seen.percepts:
            seen, steps = rooms.step("FORWARD"), steps + 1
        ends = {"start": start, "goal": rooms.step("TURN_LEFT")}
        ends = {key: {"percepts": one.percepts, "state": one.state} for key, one in ends.items()}
        return steps, {"scene": {"seed": seed}, **ends}

    task, endpoint = tmp_path / "task.json", free_endpoint()
    by_steps = dict(outcome(4_000_000_000 + number) for number in range(60))
    examples = [by_steps[steps] for steps in range(5)]
    task.write_text(json.dumps({"format": 1, "examples": examples}))
    flags = ["--simulator", "rover", "--listen", endpoint, "--exit-with-stdin"]
    with started([sys.executable, "-m", "evaps_sim", *flags]) as server:
        assert server.stdout.readline().startswith(b"ready worlds/rover")
        synth = [EVAPS, "synth", task, "--domain", "rover-world", "--engine", "evaps", "--json"]
        reply = subprocess.check_output([*synth, "--world", "worlds/rover", "--connect", endpoint])
    best = json.loads(reply)["programs"][0]
    assert best["verified"]
    assert best["indented"] == "WHILE front clear:\n    FORWARD\nTURN_LEFT\n"
