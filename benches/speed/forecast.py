"""The chance that a program fits an untried example: a port of `outcomes/forecast.rs`."""

import math
from dataclasses import dataclass, field

from evaps_sim.client import Json

from .language import FIRST_ACTION, IF, REPEAT, WHILE, Statement, Tokens, parse
from .look_ahead import LookAhead, Prediction
from .motion import Group, Spread, step, turned
from .trials import ANGLE, Node, Trials, Y, difference

_MAX_WORK, _LEAST_FLIP_CHANCE = 1000, 0.01
_FORGIVEN_SURPRISES, _JUDGED_STEPS = 2, 60


@dataclass(eq=False, slots=True)
class _Belief:
    """A tried node, or a state that is imagined beyond one."""

    node: Node
    state: list[float]
    chance: float
    spreads: list[tuple[Group, Spread]]
    # The belief of `node`, unless this is it.
    anchor: "_Belief | None" = None
    depth: int = 0
    drift: float = 0.0
    prediction: list[Prediction | None] = field(default_factory=list)
    children: dict[int, "_Belief"] = field(default_factory=dict)


# The statements still to run, each with the step at which a loop last came to it.
_Rest = tuple[tuple[Statement, int], ...]
_Supposed = dict[int, tuple[bool, _Belief]]


class Forecast:
    def __init__(self, trials: Trials, look_ahead: LookAhead, rules: Json) -> None:
        self._trials, self._look_ahead, self._rules = trials, look_ahead, rules
        self._steps = [(*node.parent, node) for node in trials.steps if node.parent]
        self._changes = [
            turned(difference(before.seen.state, node.seen.state), -before.seen.state[ANGLE])
            for before, _, node in self._steps
        ]
        self._groups = [self._group(*one) for one in enumerate(rules["tolerances"][:Y])]
        self._starts = [self._tried(root) for root in trials.roots]
        self._flip_rates: dict[int, float] = {}
        self._work, self._is_open = 0, False

    def agrees_with_trials(self) -> bool:
        judged, surprises = 0, 0
        for (before, action, _), seen in zip(
            self._steps[:_JUDGED_STEPS], self._changes, strict=False
        ):
            if prediction := self._look_ahead.at(before.example, before.seen.state):
                changes, judged = prediction.changes[action], judged + 1
                surprises += any(group.is_surprised(changes, seen) for group in self._groups)
        return bool(surprises <= _FORGIVEN_SURPRISES + self._rules["most_surprises"] * judged)

    def log_chance(self, program: Tokens, examples: list[int], floor: float) -> float:
        chance = 1.0
        for example in examples:
            self._work, self._is_open = 0, False
            total = self._follow(_listed(parse(program)), self._starts[example], 0, 1.0, {})
            chance *= min(max(total, self._rules["least_chance"] * self._is_open), 1)
            if chance <= math.exp(floor):
                break
        return math.log(chance) if chance else -math.inf

    def _follow(
        self, rest: _Rest, belief: _Belief, steps: int, weight: float, supposed: _Supposed
    ) -> float:
        total = 0.0
        while rest:
            (statement, came_at), rest = rest[0], rest[1:]
            is_action, self._work = statement.keyword >= FIRST_ACTION, self._work + 1
            is_over = came_at == steps or (is_action and steps == self._rules["max_actions"])
            if is_over or self._work > _MAX_WORK:
                self._is_open |= belief.depth > 0
                return total
            if is_action:
                belief, steps = self._child(belief, statement.keyword - FIRST_ACTION), steps + 1
            elif statement.keyword == REPEAT:
                rest = _listed(statement.bodies[0]) * statement.argument + rest
            else:
                chance = self._test_chance(statement, belief, supposed)
                forks = weight * min(chance, 1 - chance) > self._rules["negligible_chance"]
                if forks:
                    other = _supposing(supposed, statement, False, belief)
                    onward = _branch(statement, False, steps) + rest
                    total += self._follow(onward, belief, steps, weight * (1 - chance), other)
                holds = forks or chance > 0.5
                weight *= chance if holds else 1 - chance
                supposed = _supposing(supposed, statement, holds, belief)
                rest = _branch(statement, holds, steps) + rest
        self._is_open |= belief.depth > 0
        chance = weight * belief.chance
        matters = chance > self._rules["least_chance"]
        return total + chance * (self._goal_agreement(belief, supposed) if matters else 1)

    def _test_chance(self, test: Statement, belief: _Belief, supposed: _Supposed) -> float:
        last, since = supposed.get(test.argument) or _perceived(belief, test.argument)
        flipped = self._flipped(test.argument, last, since, belief)
        return 1 - flipped if last != test.is_negated else flipped

    def _flipped(self, percept: int, value: bool, since: _Belief, now: _Belief) -> float:
        drift = now.drift - since.drift
        by_drift = 0.5 * drift / (0.5 + drift)
        if since is now or not (later := self._prediction(now)):
            return by_drift
        earlier = self._prediction(since)
        error = abs(value - earlier.percepts[percept]) if earlier else 0.0
        lasting: float = self._rules["error_persistence"] * (1 - 2 * by_drift)
        least: float = self._rules["least_doubt"]
        chance = abs(value - later.percepts[percept]) * (1 - lasting * error)
        return min(max(chance, least), 1 - least)

    def _goal_agreement(self, belief: _Belief, supposed: _Supposed) -> float:
        goal = self._trials.goals[belief.node.example].percepts

        def chance(percept: int, value: bool, since: _Belief) -> float:
            flipped = self._flipped(percept, value, since, belief)
            flipped = min(max(flipped, _LEAST_FLIP_CHANCE), 1 - _LEAST_FLIP_CHANCE)
            return 1 - flipped if value == (goal[percept] > 0) else flipped

        return math.prod(
            chance(percept, *known) / chance(percept, *_perceived(belief, percept))
            for percept, known in supposed.items()
        )

    def _prediction(self, belief: _Belief) -> Prediction | None:
        if not belief.prediction and belief.depth <= self._rules["horizon"]:
            belief.prediction.append(self._look_ahead.at(belief.node.example, belief.state))
        return belief.prediction[0] if belief.prediction else None

    def _child(self, parent: _Belief, action: int) -> _Belief:
        if action not in parent.children:
            tried = None if parent.depth else parent.node.children.get(action)
            parent.children[action] = self._tried(tried) if tried else self._imagine(parent, action)
        return parent.children[action]

    def _tried(self, node: Node) -> _Belief:
        spreads = [(group, Spread()) for group in self._groups]
        return _Belief(node, node.seen.state, node.at_goal, spreads)

    def _imagine(self, parent: _Belief, action: int) -> _Belief:
        changes = (self._prediction(parent) or self._look_ahead.typical).changes[action]
        state, spreads = step(parent.state, changes, parent.spreads, self._rules["least_doubt"])
        gaps = difference(state, self._trials.goals[parent.node.example].state)
        chance = math.prod(spread.chance_of(group, group.of(gaps)) for group, spread in spreads)
        anchor, drift = parent.anchor or parent, parent.drift + self._flip_rate(action)
        return _Belief(parent.node, state, chance, spreads, anchor, parent.depth + 1, drift)

    def _flip_rate(self, action: int) -> float:
        if action not in self._flip_rates:
            flips = [
                one != other
                for before, taken, node in self._steps
                if taken == action
                for one, other in zip(before.seen.percepts, node.seen.percepts, strict=True)
            ]
            rate, weight = self._rules["flip_rate"], self._rules["flip_rate_weight"]
            self._flip_rates[action] = (sum(flips) + rate * weight) / (len(flips) + weight)
        return self._flip_rates[action]

    def _group(self, number: int, tolerance: float) -> Group:
        """A whole number's window is half of its step."""
        ends = zip(self._trials.roots, self._trials.goals, strict=True)
        goals = [abs(goal.state[number] - root.seen.state[number]) for root, goal in ends]
        largest = max((abs(change[number]) for change in self._changes), default=0)
        size = largest or min(filter(None, goals), default=1)
        return Group(number, tolerance, 2 * tolerance or size / 2)


def _listed(body: tuple[Statement, ...]) -> _Rest:
    return tuple((statement, -1) for statement in body)


def _branch(test: Statement, holds: bool, steps: int) -> _Rest:
    if holds:
        return _listed(test.bodies[0]) + (((test, steps),) if test.keyword == WHILE else ())
    return () if test.keyword in (IF, WHILE) else _listed(test.bodies[1])


def _perceived(belief: _Belief, percept: int) -> tuple[bool, _Belief]:
    return belief.node.seen.percepts[percept] > 0, belief.anchor or belief


def _supposing(supposed: _Supposed, test: Statement, holds: bool, at: _Belief) -> _Supposed:
    return supposed | {test.argument: (holds != test.is_negated, at)} if at.depth else supposed
