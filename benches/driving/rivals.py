"""Behaviour cloning: a classifier maps what is sensed now to one of the teacher's commands.

The rivals learn from the same bags as evaps, and get two favours. They have a collision stop, and
they need not know that a job is over: any half second of rest at the goal counts as a success.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
from mcap.reader import make_reader
from numpy.typing import NDArray

from evaps_sim.client import Json
from evaps_sim.rover import messages
from evaps_sim.rover.physics import REST, TICK, Rover, Twist
from evaps_sim.rover.product import Run
from evaps_sim.rover.sensors import DEPTH_SIZE, Sensors
from evaps_sim.rover.trials import Trial

from .cells import Cell

MODELS = ("neighbours", "mlp")
TUNED = Path(__file__).parents[2] / "benchmark/driving/rivals.json"

Array = NDArray[Any]
Classifier = Callable[[Array], int]

_FAR = 6.0
_MODES = 7
_STOP_WITHIN = 0.28
_TICKS_OF_A_WAIT = 22
_TICKS_AT_GOAL, _TICKS_STUCK = 5, 40


@dataclass(frozen=True)
class Setting:
    model: str
    size: int
    """How many neighbours vote, or how many units each of two hidden layers has."""
    sectors: int
    inverse: bool
    """Whether distances are inverted, which stresses near things, or cut off at 3 m."""
    memory: float
    """The weight of the previous command among the features."""
    progress: float
    """The weight of the distance and the angle that it has been commanded since the start."""


def _distances(reading: Array) -> Array:
    """Metres by bearing, with straight ahead in the middle, for one reading or a stack."""
    if reading.dtype == np.uint16:
        middle = DEPTH_SIZE[1] // 2
        rows = reading[..., middle - 3 : middle + 2, ::-1]
        return np.median(np.where(rows == 0, _FAR, rows / 1000), axis=-2)
    ranges = np.where(reading == 0, _FAR, np.minimum(reading, _FAR))
    before, after = np.roll(ranges, 1, -1), np.roll(ranges, -1, -1)
    median: Array = np.clip(ranges, np.minimum(before, after), np.maximum(before, after))
    return median


def _features(setting: Setting, distances: Array, previous: Array, summed: Array) -> Array:
    centred = np.roll(distances, distances.shape[-1] // setting.sectors // 2, -1)
    nearest = centred.reshape(*distances.shape[:-1], setting.sectors, -1).min(-1)
    sensed = 1 / np.maximum(nearest, 0.3) if setting.inverse else np.minimum(nearest, 3)
    remembered = previous * (2.5, 1.0) * setting.memory
    progress = summed * TICK * (0.3, 0.6) * setting.progress
    return np.concatenate([sensed, remembered, progress], axis=-1, dtype=np.float32)


def _modes(commands: Array) -> Array:
    """Rest, turning left and right, backing, and forward bearing left, right and straight on."""
    linear, angular = commands.T
    turning = abs(angular) > 0.3 + linear
    cases = [turning & (angular > 0), turning, linear < 0, linear == 0, angular > 0.08]
    return np.select([*cases, angular < -0.08], [1, 2, 3, 0, 4, 5], 6)


@lru_cache(maxsize=32)
def _read(bag: Path, endless: bool) -> tuple[Array, Array]:
    """Each tick's distances and command, without the rests that would only teach it to stall."""
    readings: list[Array] = []
    commands: list[Twist] = []
    pixels = DEPTH_SIZE[0] * DEPTH_SIZE[1]
    with bag.open("rb") as file:
        topics = ["/scan", "/camera/depth/image_raw", "/cmd_vel"]
        for _, channel, message in make_reader(file).iter_messages(topics):
            if channel.topic == "/cmd_vel":
                commands[-1] = messages.read_twist(message.data) or REST
                continue
            commands.append(REST)
            if channel.topic == "/scan":
                readings.append(np.frombuffer(message.data[-4 - 4 * 360 : -4], "<f4"))
            else:
                depth = np.frombuffer(message.data[-2 * pixels :], "<u2")
                readings.append(depth.reshape(DEPTH_SIZE[::-1]))
    kept = np.array([command != REST for command in commands])
    moving = np.flatnonzero(kept)
    kept[moving[-1] + 1 :] = not endless
    for gap in np.flatnonzero(np.diff(moving) > _TICKS_OF_A_WAIT):
        kept[moving[gap] : moving[gap + 1]] = True
    return _distances(np.stack(readings)[kept]), np.array(commands)[kept]


def _neighbours(features: Array, modes: Array, size: int) -> Classifier:
    norms = (features**2).sum(axis=1)

    def classify(sensed: Array) -> int:
        nearest = np.argpartition(norms - 2 * features @ sensed, size)[:size]
        return int(np.bincount(modes[nearest]).argmax())

    return classify


def _mlp(features: Array, modes: Array, size: int) -> Classifier:
    """Two hidden layers, trained by Adam on noisy inputs."""
    steps, batch, noise, decay = 500, 128, 0.08, 1e-4
    rng, centre = np.random.default_rng(0), features.mean(axis=0)
    shapes = [(features.shape[1], size), (size, size), (size, _MODES)]
    weights = [rng.standard_normal(s, np.float32) * (2 / s[0]) ** 0.5 for s in shapes]
    biases = [np.zeros(shape[1], np.float32) for shape in shapes]
    parameters = weights + biases
    means, squares = ([np.zeros_like(p) for p in parameters] for _ in range(2))

    def forward(inputs: Array) -> list[Array]:
        layers = [inputs - centre]
        for weight, bias in zip(weights[:-1], biases[:-1], strict=True):
            layers.append(np.maximum(layers[-1] @ weight + bias, 0))
        return [*layers, layers[-1] @ weights[-1] + biases[-1]]

    for step in range(1, steps + 1):
        rows = rng.integers(len(features), size=batch)
        jitter = noise * rng.standard_normal((batch, features.shape[1]), np.float32)
        *layers, logits = forward(features[rows] + jitter)
        error = np.exp(logits - logits.max(axis=1, keepdims=True))
        error /= error.sum(axis=1, keepdims=True)
        error[np.arange(batch), modes[rows]] -= 1
        of_weights: list[Array] = []
        of_biases: list[Array] = []
        for layer, weight in zip(layers[::-1], weights[::-1], strict=True):
            of_weights.insert(0, layer.T @ error / batch + decay * weight)
            of_biases.insert(0, error.mean(axis=0))
            error = error @ weight.T * (layer > 0)
        rate = 0.006 * (1 - step / steps) * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
        gradients = of_weights + of_biases
        for value, gradient, mean, square in zip(
            parameters, gradients, means, squares, strict=True
        ):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            value -= rate * mean / (np.sqrt(square) + 1e-8)
    return lambda sensed: int(forward(sensed)[-1].argmax())


class _Clone:
    def __init__(self, setting: Setting, bags: Sequence[Path], endless: bool) -> None:
        drives = [_read(bag, endless) for bag in bags]
        commands = np.concatenate([given for _, given in drives])
        modes = _modes(commands)
        self._commands = np.zeros((_MODES, 2))
        for mode in np.unique(modes):
            self._commands[mode] = commands[modes == mode].mean(axis=0)
        features = []
        for distances, given in drives:
            previous = np.vstack([given[:1], self._commands[_modes(given[:-1])]])
            features.append(_features(setting, distances, previous, given.cumsum(axis=0) - given))
        fit = _mlp if setting.model == "mlp" else _neighbours
        self._setting, self._classify = setting, fit(np.concatenate(features), modes, setting.size)
        self._first = np.median([given[0] for _, given in drives], axis=0)

    def run(self, trial: Trial, has_laser: bool, seed: str) -> Run:
        rng = Random(seed)
        rover = Rover(trial.room, trial.start, rng)
        sensors = Sensors(rover, (), rng.getrandbits(32))
        command, summed, rested = self._first, np.zeros(2), 0
        while not trial.must_stop(rover):
            distances = _distances(sensors.laser() if has_laser else sensors.depth())
            features = _features(self._setting, distances, command, summed)
            command = self._commands[self._classify(features)]
            ahead = distances[140:221] if has_laser else distances
            twist = Twist(*command.tolist())
            if twist.linear > 0 and ahead.min() < _STOP_WITHIN:
                twist = Twist(0, twist.angular if abs(twist.angular) > 0.3 else 0)
            rover.tick(twist)
            summed += twist
            rested = rested + 1 if twist == REST else 0
            if rested == _TICKS_AT_GOAL and not trial.endless and not trial.fault(rover, True):
                return Run(rover, None, "", 0)
            if rested == _TICKS_STUCK and not trial.room.walkers:
                return Run(rover, trial.fault(rover, ended_itself=True), "", 0)
        return Run(rover, trial.fault(rover, ended_itself=False), "", None)


def cloned(setting: Setting, cell: Cell) -> Json:
    clone, runs = _Clone(setting, cell.bags(), cell.teaching.fresh_trial(0).endless), []
    for room in range(cell.rooms):
        trial = cell.trial(room)
        run = clone.run(trial, "laser" in cell.teaching.fitted, f"{cell.teaching.seed} {room}")
        runs.append(cell.outcome(room, trial, run))
    return {"runs": runs}


def tuned(model: str, cell: Cell) -> Json:
    choice = json.loads(TUNED.read_text())[model][cell.teaching.job]
    return cloned(Setting(**choice["best"]), cell)


def _best_setting(model: str, cells: Sequence[Cell]) -> Json:
    """Tries one change at a time, and keeps each one that succeeds more often."""
    size, other_size = {"neighbours": (5, 15), "mlp": (64, 24)}[model]
    best = Setting(model, size, sectors=12, inverse=True, memory=0, progress=0)
    changes: list[Json] = [{}, {"progress": 1}, {"memory": 0.4}, {"inverse": False}]
    changes += [{"sectors": 24}, {"size": other_size}]
    most, runs = -1, sum(cell.rooms for cell in cells)
    for change in changes:
        setting = replace(best, **change)
        passed = sum(not run["fault"] for cell in cells for run in cloned(setting, cell)["runs"])
        if passed > most:
            best, most = setting, passed
        if most == runs:
            break
    print(f"{cells[0].teaching.job}: {most} of {runs} with {best}", flush=True)
    return {"best": asdict(best), "passed": most, "of": runs}


def tune(cells: Sequence[Cell]) -> None:
    """Chooses each rival's setting for each job."""
    found = json.loads(TUNED.read_text()) if TUNED.exists() else {}
    for job in dict.fromkeys(cell.teaching.job for cell in cells):
        for model in MODELS:
            of_job = [cell for cell in cells if cell.teaching.job == job]
            found.setdefault(model, {})[job] = _best_setting(model, of_job)
    TUNED.parent.mkdir(parents=True, exist_ok=True)
    TUNED.write_text(json.dumps(found, indent=1) + "\n")
