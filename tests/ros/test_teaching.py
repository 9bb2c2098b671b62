"""From `evaps init` to a learned skill that runs, under both schemes."""

import time

from conftest import wait_for
from robots import DdsRobot, ZenohRobot, rclpy_node

STEP = """actions = ["GO"]
drive = { topic = "/cmd_vel", stamped = true, actions.GO = { linear = 0.2, seconds = 0.5 } }
"""


def init(bench):
    def write():
        status, out, _ = bench.evaps("init", "--force", "--seconds=2")
        return status == 0 and all(name in out for name in ("/scan", "/odom", "TwistStamped"))

    wait_for("the robot's topics", write)
    return (bench.folder / "evaps.toml").read_text()


def teach_and_run(bench, robot):
    bench.write("evaps.toml", init(bench) + "[privacy]\nmode = 'drop'\n")
    bench.start("serve", "--config=evaps.toml", output=None)

    def teach(*words):
        return bench.evaps("teach", "--config=evaps.toml", *words)

    wait_for("the daemon", lambda: teach("list")[0] == 0)
    time.sleep(3)  # For DDS to discover the readers that the bridge now makes.
    for shown, wall in enumerate([1.6, 2.6, 2.1], 1):
        robot.wall = robot.x + wall
        time.sleep(0.5)
        robot.mark("begin park")
        time.sleep(0.3)
        while robot.wall - robot.x > 0.8:
            robot.steer(0.4)
            time.sleep(0.05)
        robot.steer(0.0)
        time.sleep(0.8)
        robot.mark("end")
        wait_for("the example", lambda shown=shown: f"{shown:3}  " in teach("list", "park")[1])
    status, skill, said = teach("synthesize", "park")
    assert status == 0 and "UNTIL something ahead" in skill, skill + said

    bench.write("park.txt", skill)
    robot.wall = robot.x + 3.2
    status, out, said = bench.evaps("run", "park.txt", "--drive", "--config=evaps.toml")
    assert status == 0, out + said
    wait_for("a stop", lambda: robot.speed == 0)
    assert abs(robot.wall - robot.x - 0.8) < 0.25


def test_rclpy_behind_the_bridge(bench):
    bench.bridge(namespace="/bot1")
    with rclpy_node("base") as node:
        teach_and_run(bench, DdsRobot(node))
    assert 'namespace = "/bot1"' in (bench.folder / "evaps.toml").read_text()


def test_pyzeros_on_rmw_zenoh(bench):
    with ZenohRobot().running() as robot:
        teach_and_run(bench, robot)
    assert "domain_id = 7" in (bench.folder / "evaps.toml").read_text()


def test_a_latched_topic_and_a_bridge_that_is_killed_in_mid_run(bench):
    bridge = bench.bridge()
    with rclpy_node("base") as node:
        robot = DdsRobot(node)
        robot.wall = 100
        init(bench)
        rule = "percepts = ['ready']\nsense.ready = { bool = '/ready', max_age = inf }"
        run = bench.run("WHILE ready:\n  GO", STEP + rule)
        wait_for("the robot to move", lambda: robot.speed or run.poll() is not None)
        assert robot.speed, bench.finish(run)
        bridge.kill()
        bridge.wait()
        time.sleep(1)
        bench.bridge()
        status, _, said = bench.finish(run)
        assert status == 3 and "by hand" not in said, said
        wait_for("a stop", lambda: robot.speed == 0, 5)
