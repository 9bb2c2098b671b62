"""Runs exported programs on tapes of percepts: trees in BehaviorTree.CPP, modules in Python.

Reads a list of cases as JSON, and prints for each run the actions taken and the ending.
"""

import json
import sys
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from xml.etree import ElementTree

MAX_TICKS = 10_000


@dataclass
class Robot:
    """Sees `tape[n]` after n actions, whichever they were."""

    percepts: list[str]
    tape: list[list[bool | None]]
    failing: int | None
    taken: list[str] = field(default_factory=list)

    def act(self, action: str) -> bool:
        self.taken.append(action)
        return len(self.taken) - 1 != self.failing

    def holds(self, percept: str) -> bool | None:
        return self.tape[len(self.taken)][self.percepts.index(percept)]


def run_module(source: str, robot: Robot) -> str:
    module: dict[str, Any] = {"__name__": "exported"}
    exec(source, module)
    try:
        assert module["run"](robot) == len(robot.taken)
    except module["Stopped"] as stopped:
        return str(stopped.ending)
    return "finished"


def run_tree(xml: str, actions: list[str], robot: Robot) -> str:
    from behaviortreepy import BehaviorTreeFactory, NodeStatus

    moving = False

    def start(_node: object) -> object:
        nonlocal moving
        assert not moving, "two actions at once"
        moving = True
        return NodeStatus.RUNNING

    def finish(action: str, _node: object) -> object:
        nonlocal moving
        moving = False
        return NodeStatus.SUCCESS if robot.act(action) else NodeStatus.FAILURE

    def test(percept: str, _node: object) -> object:
        assert not moving, "a condition was tested in the middle of an action"
        return NodeStatus.SUCCESS if robot.holds(percept) else NodeStatus.FAILURE

    factory, root = BehaviorTreeFactory(), ElementTree.fromstring(xml)
    for model, action in zip(root.findall("TreeNodesModel/Action"), actions, strict=True):
        factory.register_simple_stateful_action(model.get("ID"), start, partial(finish, action))
    for model, name in zip(root.findall("TreeNodesModel/Condition"), robot.percepts, strict=True):
        factory.register_simple_condition(model.get("ID"), partial(test, name))
    tree = factory.create_tree_from_text(xml)
    for _ in range(MAX_TICKS):
        status = tree.tick_once()
        if status != NodeStatus.RUNNING:
            return str(status.name)
    return "RUNNING"


def main() -> None:
    results = []
    for case in json.load(sys.stdin.buffer):
        for run in case["runs"]:
            robot = Robot(case["percepts"], run["tape"], run["failing"])
            if sys.argv[1] == "bt":
                ending = run_tree(case["exported"], case["actions"], robot)
            else:
                ending = run_module(case["exported"], robot)
            results.append([robot.taken, ending])
    json.dump(results, sys.stdout)


if __name__ == "__main__":
    main()
