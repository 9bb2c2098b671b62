import collections
import hashlib
import itertools

from evaps_sim.scene import RADII, ROOM_HEIGHT, ROOM_WIDTH, SEEDS, scene

SOME_SEEDS = [*range(300), SEEDS // 2, SEEDS - 1]


def test_seeds_keep_their_meaning():
    # Data sets store seeds only: if this changes, every one of them is wrong.
    layouts = [[list(thing) for thing in (s.player, *s.things)] for s in map(scene, SOME_SEEDS)]
    assert hashlib.sha256(repr(layouts).encode()).hexdigest()[:16] == "4854d29a01c4237e"


def test_a_room_has_four_or_five_of_each_kind():
    counts = set()
    for seed in SOME_SEEDS:
        kinds = collections.Counter(thing.kind for thing in scene(seed).things)
        counts |= {(kind, kinds[kind]) for kind in RADII}
    assert counts == set(itertools.product(RADII, (4, 5)))


def test_nothing_overlaps_a_wall_or_another_thing():
    for player, things in map(scene, SOME_SEEDS):
        for thing in (player, *things):
            assert thing.radius < thing.x < ROOM_WIDTH - thing.radius
            assert thing.radius < thing.y < ROOM_HEIGHT - thing.radius
        for a, b in itertools.combinations((player, *things), 2):
            assert max(abs(a.x - b.x), abs(a.y - b.y)) > a.radius + b.radius
