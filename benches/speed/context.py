"""The tensors that the networks read, built for a whole batch at once."""

import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import language
from .language import CONDITION, FIRST_ACTION, FIRST_PERCEPT, IF, Floats, Integers, Tokens
from .trials import ANGLE, Run, Trials, X, Y
from .world import Observation

_EXAMPLES, _CELLS, _FLAGS = 5, 15, 9
_KEYWORDS = (IF, language.IFELSE, language.WHILE, language.REPEAT)


class Batch(NamedTuple):
    tokens: Integers
    adjacency: Floats
    readings: Floats
    frames: Integers


class Contexts:
    def __init__(self, trials: Trials, scales: list[float]) -> None:
        self._trials, self._scales = trials, np.array(scales, np.float32)
        # Observation 0 is blank.
        self._seen: list[Observation] = []
        self._numbers: dict[Observation, int] = {}
        self._encoded = -1

    def examples(self) -> Floats:
        starts, goals = [root.seen for root in self._trials.roots], self._trials.goals
        before, after = (np.array([one.state for one in side]) for side in (starts, goals))
        changes = change_features(before, after, self._scales)
        grids = np.zeros((_EXAMPLES, 2 + changes.shape[1], _CELLS), np.float32)
        for channel, side in enumerate((starts, goals)):
            grids[:, channel, : len(side[0].percepts)] = [one.percepts for one in side]
        grids[:, 2:] = changes[..., None]
        return grids.reshape(1, _EXAMPLES, -1, 5, 3)

    def new_frames(self) -> tuple[Floats, Floats] | None:
        """The depth and map pictures that the batches so far have added."""
        new = self._seen[max(self._encoded, 0) :]
        if not new:
            return None
        metres = np.stack([np.asarray(one.millimetres)[2::4, 2::4] for one in new]) / 1000
        maps = np.stack([np.asarray(one.map) for one in new]).reshape(-1, 30, 4, 480)
        columns = maps.sum(2, np.uint16).reshape(-1, 30, 40, 4, 3)
        means = (sum(columns[:, :, :, column] for column in range(4)) + 8) // 16
        depth, colours = 1 / (1 + metres / 2), np.reshape(means, (-1, 30, 120)) / 255
        if self._encoded < 0:
            depth, colours = (np.concatenate([0 * one[:1], one]) for one in (depth, colours))
        self._encoded = len(self._seen)
        return depth[:, None].astype(np.float32), colours[:, None].astype(np.float32)

    def batch(self, programs: list[Tokens]) -> Batch:
        rows, length = len(programs), max(map(len, programs))
        tokens = np.zeros((rows, length), np.int64)
        adjacency = np.tile(np.eye(length, dtype=np.float32), (rows, 1, 1))
        # The observations before a token, after it, of the goal, and at the run's end.
        places = np.zeros((rows, length, _EXAMPLES, 4), np.int64)
        flags = np.zeros((rows, length, _EXAMPLES, _FLAGS), np.float32)
        for row, program in enumerate(programs):
            own = len(program)
            tokens[row, :own] = program
            adjacency[row, :own, :own] = _adjacency(program)
            for example in range(_EXAMPLES):
                run = self._trials.run(program, example)
                places[row, :own, example], flags[row, :own, example] = self._spans(program, run)
            places[row, own:] = places[row, own - 1]
        # Most tokens share their surroundings with others.
        keys = places @ (len(self._seen) + 1) ** np.arange(4)
        _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
        shared = self._surroundings(places.reshape(-1, 4)[first] - 1)
        readings = np.concatenate([flags, shared[inverse.reshape(keys.shape)]], 3)
        return Batch(tokens, adjacency, readings, places[..., :3].copy())

    def _number(self, seen: Observation) -> int:
        if seen not in self._numbers:
            self._seen.append(seen)
            self._numbers[seen] = len(self._seen)
        return self._numbers[seen]

    def _spans(self, program: Tokens, run: Run) -> tuple[list[Any], list[Any]]:
        last, goal = len(run.nodes) - 1, self._trials.goals[run.nodes[0].example]
        spans: dict[int, tuple[int, int, int, float]] = {}
        for place, step, held in run.visits:
            before, _, visits, first = spans.get(
                place, (step, 0, 0, 0 if held is None else 2 * held - 1)
            )
            spans[place] = before, min(step + (held is None), last), visits + 1, first
        verdicts = [run.verdict == verdict for verdict in ("fits", "fails", "unknown")]
        of_run = (*verdicts, run.has_overrun, min(last / 4, 4))
        numbers = [self._number(node.seen) for node in run.nodes]
        ends, reached, places, flags = (self._number(goal), numbers[last]), 0, [], []
        for token, owner in zip(program, _owners(program), strict=True):
            before, after, visits, first = spans.get(owner, (reached, reached, 0, 0))
            reached = max(reached, after)
            wanted = goal.percepts[token - FIRST_PERCEPT] if token >= FIRST_PERCEPT else 0
            places.append((numbers[before], numbers[after], *ends))
            flags.append((1 if visits else -1, min(visits / 4, 4), first, wanted, *of_run))
        return places, flags

    def _surroundings(self, places: Integers) -> Floats:
        percepts = np.array([one.percepts for one in self._seen], np.float32)[places[:, :3]]
        states = np.array([one.state for one in self._seen])
        before, after = states[places[:, [0, 0, 3]]], states[places[:, [1, 2, 2]]]
        changes = change_features(before, after, self._scales)
        return np.concatenate([part.reshape(len(places), -1) for part in (percepts, changes)], 1)


def change_features(starts: NDArray[Any], ends: NDArray[Any], scales: Floats) -> Floats:
    change, heading = ends - starts, np.radians(starts[..., ANGLE])
    change[..., ANGLE] = (change[..., ANGLE] + 180) % 360 - 180
    way = (change[..., X] + 1j * change[..., Y]) * np.exp(-1j * heading)
    change[..., X], change[..., Y] = way.real, way.imag
    steps = change.astype(np.float32) / scales
    some, one = np.tanh(6 * steps), steps.clip(-1, 1)
    sizes = (one, steps.clip(-2, 2) - one, (steps / 4).clip(-4, 4))
    features = np.stack([some, 2 * abs(some) - 1, *sizes, np.cos(2 * np.pi * steps)], -1)
    return features.reshape(*steps.shape[:-1], -1).astype(np.float32)


def _begins_statement(token: int) -> bool:
    return token in _KEYWORDS or FIRST_ACTION <= token < FIRST_PERCEPT


def _is_body_bracket(token: int) -> bool:
    return token < IF and token not in (CONDITION, CONDITION + 1)


@functools.lru_cache(256)
def _owners(program: Tokens) -> list[int]:
    opened, latest, owners = [], 0, []
    for place, token in enumerate(program):
        if _begins_statement(token):
            latest = place
        elif token < IF and token % 2 == 0:
            opened.append(latest)
        elif token < IF:
            latest = opened.pop()
        owners.append(latest)
    return owners


@functools.lru_cache(256)
def _adjacency(program: Tokens) -> Floats:
    owners, enclosing = _owners(program), []
    edges = np.eye(len(program), dtype=np.float32) + np.eye(len(program), k=1, dtype=np.float32)
    edges[range(len(program)), owners] = 1
    for place, token in enumerate(program):
        if _is_body_bracket(token) and token % 2 == 0:
            enclosing.append(owners[place])
        elif _is_body_bracket(token):
            enclosing.pop()
        elif _begins_statement(token):
            guard = enclosing[-1]
            tested = (at for at in range(guard, place) if program[at] >= FIRST_PERCEPT)
            edges[place, [guard, *(at for at in tested if owners[at] == guard)]] = 1
    return np.maximum(edges, edges.T)
