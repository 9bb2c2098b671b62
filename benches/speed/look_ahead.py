"""Asking the look-ahead network about states, each of them once."""

import functools
import math
from typing import NamedTuple

import numpy as np

from evaps_sim.client import Json

from .context import change_features
from .decoding import Networks
from .language import Floats
from .trials import ANGLE, Trials, X, Y

_LEAST_VARIANCE = 0.01


class Prediction(NamedTuple):
    percepts: list[float]
    # By action and number: the usual change, the chance of another, its offset and its variance.
    changes: list[list[list[float]]]


class LookAhead:
    def __init__(self, networks: Networks, trials: Trials, layout: Json, rules: Json) -> None:
        self._networks, self._trials, self._rules = networks, trials, rules
        self._percepts, self._scales = layout["percepts"], np.array(layout["scales"], np.float32)
        self._grains = [tolerance / 2 or 0.5 for tolerance in rules["tolerances"]]
        self._known: dict[tuple[int, ...], Prediction] = {}
        self._mapped: set[int] = set()

    @functools.cached_property
    def typical(self) -> Prediction:
        return self._prediction(self._networks.typical_outputs)

    def at(self, example: int, state: list[float]) -> Prediction | None:
        wrapped = [*state[:ANGLE], (state[ANGLE] + 180) % 360 - 180, *state[ANGLE + 1 :]]
        place = (example, *(round(it / by) for it, by in zip(wrapped, self._grains, strict=True)))
        if place not in self._known and len(self._known) < self._rules["max_predictions"]:
            self._known[place] = self._predict(example, state)
        return self._known.get(place)

    def _predict(self, example: int, state: list[float]) -> Prediction:
        start = self._trials.roots[example].seen
        if example not in self._mapped:
            self._mapped.add(example)
            self._networks.add_map(example, np.asarray(start.map, np.float32)[None])
        heading = math.radians(state[ANGLE])
        sin, cos = math.sin(heading), math.cos(heading)
        (left, right), (bottom, top) = self._rules["map_bounds"]
        across, down = 2 / (right - left), 2 / (bottom - top)
        column = [cos * across, -sin * across, (state[X] - left) * across - 1]
        row = [sin * down, cos * down, (state[Y] - top) * down - 1]
        pose = [column[2], row[2], sin, cos, math.sin(4 * heading), math.cos(4 * heading), 1]
        change = change_features(np.array(start.state), np.array(state), self._scales)
        situation = np.concatenate([pose + start.percepts, change], dtype=np.float32)[None]
        frame = np.array([column, row], np.float32)
        return self._prediction(self._networks.look_ahead(example, frame, situation))

    def _prediction(self, outputs: Floats) -> Prediction:
        chances = 1 / (1 + np.exp(-outputs[: self._percepts]))
        raw = outputs[self._percepts :].reshape(-1, len(self._scales), 3)
        parts = [
            self._networks.usual_changes.reshape(raw.shape[:2]),
            1 / (1 + np.exp(-raw[..., 0])),
            raw[..., 1] * self._scales,
            (np.exp(raw[..., 2]) + _LEAST_VARIANCE) * self._scales**2,
        ]
        return Prediction(chances.tolist(), np.stack(parts, 2).tolist())
