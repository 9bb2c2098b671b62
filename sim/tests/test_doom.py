import collections
import math
import random

import numpy as np
import pytest

from evaps_sim import doom as doom_module
from evaps_sim.doom import ACTIONS, PERCEPTS
from evaps_sim.pictures import NAMES
from evaps_sim.recall import Recall
from evaps_sim.scene import PLAYER_RADIUS, RADII, SEEDS, Scene, Thing

MONSTERS = ["Demon", "HellKnight", "Revenant"]
unused_seeds = iter(range(SEEDS, 2 * SEEDS))


@pytest.fixture
def stage(doom, monkeypatch):
    """Resets to a room laid out by hand."""

    def reset(x, y, angle, *things, wanted=()):
        layout = Scene(
            Thing("Player", PLAYER_RADIUS, x, y, angle),
            [Thing(kind, RADII[kind], x, y, 180) for kind, x, y in things],
        )
        monkeypatch.setattr(doom_module, "scene", lambda _: layout)
        return doom.reset(next(unused_seeds), wanted)

    return reset


@pytest.mark.parametrize(
    ("action", "bearing"),
    [("MOVE_FORWARD", 0), ("MOVE_LEFT", 90), ("MOVE_BACKWARD", 180), ("MOVE_RIGHT", 270)],
)
def test_a_move_goes_forty_units_and_ends_at_rest(doom, stage, action, bearing):
    stage(270, 210, 30)
    moved = doom.step(action).state
    assert moved["x"] == pytest.approx(270 + 40 * math.cos(math.radians(30 + bearing)), abs=0.1)
    assert moved["y"] == pytest.approx(210 + 40 * math.sin(math.radians(30 + bearing)), abs=0.1)
    assert doom.step("ATTACK").state == moved | {"ammo": 49}


def test_turns_count_counter_clockwise_and_wrap(doom, stage):
    stage(270, 210, 0)
    turns = ["TURN_LEFT", "TURN_RIGHT", "TURN_RIGHT"]
    assert [doom.step(turn).state["angle"] for turn in turns] == [8.8, 0, 351.2]


def test_a_wall_blocks(doom, stage):
    stage(500, 210, 0)
    assert doom.step("MOVE_FORWARD").state["x"] == pytest.approx(540 - PLAYER_RADIUS, abs=1)


@pytest.mark.parametrize("kind", MONSTERS)
def test_a_monster_blocks_until_one_shot_removes_it(doom, stage, kind):
    x = 100 + PLAYER_RADIUS + RADII[kind] + 1
    assert f"ISTHERE {kind}" in stage(100, 210, 0, (kind, x, 210)).percepts
    assert doom.step("MOVE_FORWARD").state["x"] == 100
    shot = doom.step("ATTACK")
    assert (shot.percepts, shot.state["ammo"], shot.state["kills"]) == ([], 49, 1)
    assert doom.step("MOVE_FORWARD").state["x"] == pytest.approx(140, abs=0.1)


def test_each_attack_is_one_straight_shot(doom, stage):
    in_line = [("Revenant", 400, 210), ("Revenant", 500, 210)]
    stage(20, 210, 0, *in_line, ("Demon", 300, 242))
    shots = [doom.step("ATTACK").state for _ in range(4)]
    assert [(s["ammo"], s["kills"]) for s in shots] == [(49, 1), (48, 2), (47, 2), (46, 2)]


def test_ammunition_runs_out(doom, stage):
    stage(270, 210, 0)
    assert [doom.step("ATTACK").state["ammo"] for _ in range(53)][-4:] == [0, 0, 0, 0]


def test_my_ammo_is_only_a_landmark(doom, stage):
    assert stage(100, 210, 0, ("MyAmmo", 220, 210)).percepts == PERCEPTS[-2:]
    doom.step("ATTACK")
    end = [doom.step("MOVE_FORWARD") for _ in range(4)][-1].state
    assert (round(end["x"]), end["ammo"], end["kills"]) == (260, 49, 0)


def test_percepts_follow_what_the_camera_sees(stage):
    assert stage(270, 210, 0, ("HellKnight", 100, 210)).percepts == []
    assert stage(270, 210, 0, ("HellKnight", 450, 300)).percepts == ["ISTHERE HellKnight"]
    hidden = stage(20, 210, 0, ("HellKnight", 70, 210), ("Revenant", 500, 210))
    assert hidden.percepts == ["ISTHERE HellKnight", "INTARGET HellKnight"]


def test_every_percept_goes_both_ways_at_starts(doom):
    holding = collections.Counter(p for seed in range(300) for p in doom.reset(seed).percepts)
    assert all(15 < holding[percept] < 240 for percept in PERCEPTS), holding


@pytest.mark.parametrize("units", [20, 100, 240, 400])
def test_depth_is_in_millimetres(stage, units):
    depth = stage(540 - units, 210, 0, wanted=["depth"]).pictures["depth"].pixels
    assert depth[60, 80] == pytest.approx(units / 32 * 1000, abs=230)
    assert depth.min() > 0


def test_a_shrunken_map_shows_pose_and_things_with_north_up(stage):
    def shrunken(*things):
        pixels = stage(100, 300, 90, *things, wanted=["map"]).pictures["map"].pixels
        return pixels.reshape(30, 4, 40, 4, 3).mean(axis=(1, 3))

    def peak(plane):
        return np.unravel_index(plane.argmax(), plane.shape)

    empty = shrunken()
    assert peak(empty[..., 2]) == (9, 9)
    assert peak(empty[..., 1] - empty[..., 2])[0] < 9
    for kind in RADII:
        change = abs(shrunken((kind, 450, 60)) - empty).sum(axis=2)
        assert change.max() > 60
        assert math.dist(peak(change), (23.5, 30.3)) < 2


def episode(world, seed, actions, wanted):
    seen = [world.reset(seed, wanted), *(world.step(action, wanted) for action in actions)]
    return [(s.percepts, s.state, [p.pixels.tobytes() for p in s.pictures.values()]) for s in seen]


def test_an_episode_repeats_whatever_ran_before(doom):
    rng = random.Random(0)
    plans = [(rng.randrange(SEEDS), rng.choices(list(ACTIONS), k=12)) for _ in range(25)]
    first = [episode(doom, *plan, NAMES) for plan in plans]
    for plan, expected in reversed(list(zip(plans, first, strict=True))):
        assert episode(doom, *plan, ()) == [(*seen[:2], []) for seen in expected]
        assert episode(doom, *plan, NAMES) == expected


def test_recall_answers_as_the_engine_does(doom):
    rng = random.Random(1)
    few = ["ATTACK", "MOVE_FORWARD", "TURN_LEFT"]
    plans = [
        (rng.randrange(4), rng.choices(few, k=rng.choice([0, 2, 3, 4, 20])), wanted)
        for wanted in rng.choices([(), (), (), NAMES], k=120)
    ]
    expected = [episode(doom, *plan) for plan in plans]
    recall = Recall(doom)
    assert [episode(recall, *plan) for plan in plans * 2] == expected * 2
