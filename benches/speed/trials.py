"""Running programs on a task's examples, with a tree of the steps that were tried."""

from dataclasses import dataclass, field
from typing import Literal

from evaps_sim.client import Json

from .language import FIRST_ACTION, IF, REPEAT, WHILE, Statement, Tokens, parse
from .world import Observation, World

Verdict = Literal["fits", "fails", "unknown"]
# The places of ViZDoom's numbers in a state.
ANGLE, X, Y = 1, 3, 4


class OverBudget(Exception):
    pass


class _Stopped(Exception):
    pass


@dataclass(eq=False)
class Node:
    seen: Observation
    example: int
    at_goal: bool
    parent: "tuple[Node, int] | None" = None
    children: dict[int, "Node"] = field(default_factory=dict)


@dataclass
class Run:
    nodes: list[Node]
    # A statement's first token, the actions before it, and how its condition came out.
    visits: list[tuple[int, int, bool | None]] = field(default_factory=list)
    verdict: Verdict = "fails"
    has_overrun: bool = False


class Trials:
    def __init__(self, task: Json, domain: Json, rules: Json, world: World) -> None:
        self._rules, self._world = rules, world
        self._scenes = [example["scene"] for example in task["examples"]]
        self.goals = [Observation.read(example["goal"], domain) for example in task["examples"]]
        self.roots = [
            self._node(Observation.read(example["start"], domain), number)
            for number, example in enumerate(task["examples"])
        ]
        self.spent, self.steps = 0, list[Node]()
        self._position: Node | None = None

    def run(self, program: Tokens, example: int, may_ask: bool = False) -> Run:
        run = Run([self.roots[example]])
        try:
            self._run_body(parse(program), run, may_ask)
            run.verdict = "fits" if run.nodes[-1].at_goal else "fails"
        except _Stopped:
            pass
        return run

    def _run_body(self, body: tuple[Statement, ...], run: Run, may_ask: bool) -> None:
        for statement in body:
            keyword, bodies = statement.keyword, statement.bodies
            if keyword >= FIRST_ACTION:
                self._act(statement, run, may_ask)
            elif keyword == REPEAT:
                for _ in range(statement.argument):
                    if not self._turn(bodies[0], run, may_ask):
                        break
            elif keyword == WHILE:
                while _holds(statement, run):
                    if not self._turn(bodies[0], run, may_ask):
                        raise _Stopped
            elif _holds(statement, run):
                self._run_body(bodies[0], run, may_ask)
            elif keyword != IF:
                self._run_body(bodies[1], run, may_ask)

    def _turn(self, body: tuple[Statement, ...], run: Run, may_ask: bool) -> bool:
        """Whether it acted."""
        before = len(run.nodes)
        self._run_body(body, run, may_ask)
        return len(run.nodes) > before

    def _act(self, statement: Statement, run: Run, may_ask: bool) -> None:
        if len(run.nodes) > self._rules["max_actions"]:
            run.has_overrun = True
            raise _Stopped
        run.visits.append((statement.place, len(run.nodes) - 1, None))
        node, action = run.nodes[-1], statement.keyword - FIRST_ACTION
        if action not in node.children:
            if not may_ask:
                run.verdict = "unknown"
                raise _Stopped
            self._extend(node, action)
        run.nodes.append(node.children[action])

    def _extend(self, node: Node, action: int) -> None:
        way, at = list[int](), node
        while at is not self._position and at.parent:
            at, taken = at.parent
            way.append(taken)
        if self.spent + len(way) >= self._rules["budget"]:
            raise OverBudget
        if at is not self._position:
            self._world.reset(self._scenes[node.example])
        for repeated in reversed(way):
            self._world.step(repeated, has_pictures=False)
        child = self._node(self._world.step(action, has_pictures=True), node.example)
        child.parent = node, action
        self._position = node.children[action] = child
        self.steps.append(child)
        self.spent += len(way) + 1

    def _node(self, seen: Observation, example: int) -> Node:
        gaps = difference(self.goals[example].state, seen.state)
        limits = zip(gaps, self._rules["tolerances"], strict=True)
        return Node(seen, example, all(abs(gap) <= limit + 1e-6 for gap, limit in limits))


def difference(start: list[float], end: list[float]) -> list[float]:
    gaps = [after - before for before, after in zip(start, end, strict=True)]
    gaps[ANGLE] = (gaps[ANGLE] + 180) % 360 - 180
    return gaps


def _holds(statement: Statement, run: Run) -> bool:
    holds = (run.nodes[-1].seen.percepts[statement.argument] > 0) != statement.is_negated
    run.visits.append((statement.place, len(run.nodes) - 1, holds))
    return holds
