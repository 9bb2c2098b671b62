"""Runs exported skills through rows of scenes: trees in BehaviorTree.CPP, modules in Python.

Reads a list of cases as JSON, and prints for each what the robot did and how that ended.
"""

import json
import math
import sys
from xml.etree import ElementTree

TICK = 0.02
SERVER = {"server_name", "server_timeout", "error_code_id"}
# From nav2_behavior_tree/nav2_tree_nodes.xml, with the server's ports that all its actions have,
# and less the newest ones.
NAV2_PORTS = {
    "BackUp": SERVER | {"backup_dist", "backup_speed", "time_allowance"},
    "DockRobot": SERVER
    | {"use_dock_id", "dock_id", "dock_pose", "dock_type"}
    | {"max_staging_time", "navigate_to_staging_pose"},
    "DriveOnHeading": SERVER | {"dist_to_travel", "speed", "time_allowance"},
    "NavigateToPose": SERVER | {"goal", "behavior_tree"},
    "Spin": SERVER | {"spin_dist", "time_allowance", "is_recovery"},
    "UndockRobot": SERVER | {"dock_type", "max_undocking_time"},
    "Wait": SERVER | {"wait_duration"},
}


class OutOfScenes(Exception):
    pass


class World:
    """Also the robot that an exported module asks for."""

    def __init__(self, scenes):
        self.scenes, self.done = scenes, []
        self.at, self.travel, self.stood = 0, 0.0, 0.0
        for scene in scenes:
            for sensor in ("laser", "depth"):
                scene[sensor] = scene[sensor] and [float(metres) for metres in scene[sensor]]

    @property
    def scene(self):
        if self.at == len(self.scenes):
            raise OutOfScenes
        return self.scenes[self.at]

    def move(self, motion, remaining):
        direction, speed, along, wall_distance = motion
        amount = min(speed * TICK, remaining)
        step = amount / (100 if direction in ("left", "right") else 1)
        self.travel, self.stood = self.travel + step, 0.0
        if self.travel >= self.scene["length"]:
            self.at, self.travel = self.at + 1, self.travel - self.scene["length"]
        self.done.append(
            [" ".join(str(it) for it in (direction, along, wall_distance) if it), step]
        )
        return amount

    def stand(self):
        self.stood += TICK
        if self.stood >= self.scene["patience"]:
            self.at, self.travel, self.stood = self.at + 1, 0.0, 0.0
        self.done.append(["stand", TICK])
        return TICK

    def act(self, action):
        if self.scene["refuses_actions"]:
            return False
        self.done.append([action, 1.0])
        self.at, self.travel, self.stood = self.at + 1, 0.0, 0.0
        return True

    def ranges(self, sensor):
        return self.scene[sensor]

    def holds(self, _percept):
        return self.scene["lit"]


def run_module(source, world):
    module = {"__name__": "exported"}
    exec(source, module)
    try:
        module["run"](world)
    except module["Stopped"]:
        return "failed"
    assert world.done[-1][0] == "stand"
    return "finished"


def with_stand_ins(xml, is_nav2):
    """The binding cannot declare a node's ports. So each node that has some becomes a subtree
    around a leaf that reads them there. BehaviorTree.CPP maps them as it would the node's."""
    root = ElementTree.fromstring(xml.encode())
    models = root.find("TreeNodesModel")
    ports = {it.get("ID"): {port.get("name") for port in it} for it in models if len(it)}
    assert not any(it.get("ID") in NAV2_PORTS for it in models if is_nav2)
    ports |= NAV2_PORTS if is_nav2 else {}
    for node in root.find("BehaviorTree").iter():
        if node.tag in ports:
            given = {key for key in node.attrib if key != "name" and not key.startswith("_")}
            assert given <= ports[node.tag], f"{node.tag} has no port {given - ports[node.tag]}"
            # A subtree's path must be unique, and a node's name need not be.
            node.attrib.pop("name", None)
            node.tag, node.attrib["ID"] = "SubTree", node.tag
    for name in ports:
        tree = ElementTree.SubElement(root, "BehaviorTree", ID=name)
        ElementTree.SubElement(tree, "Action", ID=f"{name}StandIn")
    plain = [(it.tag, it.get("ID")) for it in models if not len(it)]
    root.remove(models)
    return ElementTree.tostring(root, encoding="unicode"), plain


def port(node, name, default=None):
    try:
        return node.config().blackboard.get_string(name)
    except RuntimeError:
        assert default is not None, f"{name} is not given"
        return default


def leg(kind, node):
    """A node's motion, or None for a wait; its amount; and the seconds that it is allowed."""

    def number(name, default=None):
        return float(port(node, name, default))

    if kind in ("Wait", "EvapsWait"):
        return None, number("wait_duration" if kind == "Wait" else "seconds"), math.inf
    if kind == "EvapsMove":
        along, distance = port(node, "along", ""), number("wall_distance", 0)
        return (
            (port(node, "direction"), number("speed"), along, distance),
            number("amount"),
            math.inf,
        )
    allowed = number("time_allowance", 10)
    if kind == "Spin":
        degrees = math.degrees(number("spin_dist"))
        return ("left" if degrees > 0 else "right", 50, None, None), abs(degrees), allowed
    direction, amount, speed = {
        "BackUp": ("backward", "backup_dist", "backup_speed"),
        "DriveOnHeading": ("forward", "dist_to_travel", "speed"),
    }[kind]
    assert number(amount) > 0 and number(speed) > 0, "Nav2 refuses signs that differ"
    return (direction, number(speed), None, None), number(amount), allowed


def run_tree(xml, world, is_nav2):
    from behaviortreepy import BehaviorTreeFactory, NodeStatus

    def status(succeeded):
        return NodeStatus.SUCCESS if succeeded else NodeStatus.FAILURE

    # For each running node: its motion, what remains of its amount, and the seconds left to it.
    legs = {}

    def start(kind, node):
        legs[node.uid()] = list(leg(kind, node))
        return go_on(node)

    def go_on(node):
        _, remaining, allowed = legs[node.uid()]
        if remaining > 1e-6 and allowed > 0:
            return NodeStatus.RUNNING
        del legs[node.uid()]
        return status(remaining <= 1e-6)

    def halt(kind, node):
        _, remaining, _ = legs.pop(node.uid())
        if kind == "EvapsMove":
            node.config().blackboard.set_double("remaining", remaining)

    def measure(node):
        words = [port(node, name) for name in ("statistic", "sensor", "from", "to")]
        metres = world.scene["distances"]["{} {} from {} to {} deg".format(*words)]
        if metres is not None:
            node.config().blackboard.set_double("metres", metres)
        return status(metres is not None)

    def listen(node):
        value = world.scene["topics"][port(node, "topic")]
        if value is not None:
            node.config().blackboard.set_bool("value", value)
        return status(value is not None)

    def act(name, _node):
        assert not legs, "an action during a motion"
        return status(world.act(name.removeprefix("Do_")))

    def send_goal(name, node):
        return act(f"{port(node, 'server_name')} {port(node, name)}", node)

    raised = []

    def kept(callback, *first):
        """The binding would turn an exception into FAILURE."""

        def call(node):
            try:
                return callback(*first, node)
            except Exception as error:
                raised.append(error)
                return NodeStatus.FAILURE

        return call

    factory, (xml, plain) = BehaviorTreeFactory(), with_stand_ins(xml, is_nav2)
    for kind in ("EvapsMove", "EvapsWait", "BackUp", "DriveOnHeading", "Spin", "Wait"):
        callbacks = kept(start, kind), kept(go_on), kept(halt, kind)
        factory.register_simple_stateful_action(f"{kind}StandIn", *callbacks)
    factory.register_simple_action("EvapsDistanceStandIn", kept(measure))
    factory.register_simple_action("EvapsConditionStandIn", kept(listen))
    goals = {"NavigateToPose": "goal", "DockRobot": "dock_id", "UndockRobot": "dock_type"}
    for kind, name in goals.items():
        factory.register_simple_action(f"{kind}StandIn", kept(send_goal, name))
    running = NodeStatus.RUNNING
    for tag, name in plain:
        if tag == "Action":
            factory.register_simple_stateful_action(name, lambda _: running, kept(act, name))
        else:
            factory.register_simple_condition(name, kept(lambda _: status(world.holds("lit"))))
    tree = factory.create_tree_from_text(xml)
    try:
        while world.scene and (ending := tree.tick_once()) == running and not raised:
            assert len(legs) <= 1, "two motions at once"
            active = next(iter(legs.values()), [None, 0, 0])
            active[1] -= world.move(*active[:2]) if active[0] else world.stand()
            active[2] -= TICK
        if raised:
            raise raised[0]
        assert not legs, "the robot still moves"
    finally:
        tree.halt_tree()
    return "finished" if ending == NodeStatus.SUCCESS else "failed"


def main():
    results = []
    for case in json.load(sys.stdin.buffer):
        world = World(case["scenes"])
        try:
            if sys.argv[1] == "Python":
                ending = run_module(case["exported"], world)
            else:
                ending = run_tree(case["exported"], world, sys.argv[1] == "Nav2")
        except OutOfScenes:
            pass
        if world.at == len(world.scenes):
            ending = "out of scenes"
        results.append([world.done, ending])
    json.dump(results, sys.stdout)


if __name__ == "__main__":
    main()
