"""Calls, each on a server that shares no code with evaps."""

import signal
import sys
import time
from pathlib import Path

import pytest
import zenoh
from conftest import open_zenoh, wait_for
from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.serialization import deserialize_message, serialize_message
from robots import ZenohRobot, rclpy_node
from std_srvs.srv import SetBool
from test_msgs.action import Fibonacci

GRIPPER = """
do.GRIP = { service = "/grip", type = "std_srvs/srv/SetBool", message.data = true, timeout = 60 }
do.LET_GO = { service = "/grip", type = "std_srvs/srv/SetBool" }
"""
LAMP = 'do.LAMP = { publish = "/lamp", type = "std_msgs/ColorRGBA", message = { g = 0.5, a = 1 } }'
REFUSED, ABORTED, ENDLESS = -1, 0, 99


def grip_and_fail_to_let_go(bench, more=""):
    status, _, said = bench.finish(bench.run(f"{more}GRIP\nLET_GO", GRIPPER + LAMP))
    assert status == 3 and '/grip: it replied that it failed: "stuck"' in said, said
    assert f"step {2 + bool(more)}" in said, said


def doctor(bench):
    bench.write("gripper.toml", f"format = 1\nname = 'test'\n{GRIPPER}")
    return bench.evaps("doctor", "--config=evaps.toml", "--domain=gripper.toml")[1]


def test_a_service_and_a_topic_of_pyzeros(bench):
    with ZenohRobot().running() as robot:
        assert bench.evaps("init", "--force", "--seconds=1")[0] == 0
        grip_and_fail_to_let_go(bench, "LAMP\n")
        assert robot.grips == [True, False]
        assert [(lamp.r, lamp.g, lamp.a) for lamp in robot.lamps] == [(0, 0.5, 1)]


def test_a_service_on_cyclone_through_the_bridge(bench, monkeypatch):
    bench.bridge()
    peers = "<ParticipantIndex>auto</ParticipantIndex><Peers><Peer address='localhost'/></Peers>"
    general = "<General><AllowMulticast>false</AllowMulticast></General>"
    monkeypatch.setenv("CYCLONEDDS_URI", f"{general}<Discovery>{peers}</Discovery>")
    bench.spawn(sys.executable, Path(__file__).with_name("cyclone_server.py"), output=None)
    wait_for("the server", lambda: "GRIP: /grip is there" in doctor(bench))
    grip_and_fail_to_let_go(bench)


def test_a_server_on_fast_dds_behind_the_bridge_is_explained(bench):
    bench.bridge()
    with rclpy_node("gripper") as node:
        node.create_service(SetBool, "/grip", lambda request, response: response)
        wait_for("an explanation", lambda: "the server of /grip uses Fast DDS" in doctor(bench))
        status, _, said = bench.finish(bench.run("GRIP", GRIPPER.replace("60", "3")))
        assert status == 3 and "rmw_cyclonedds_cpp" in said, said


@pytest.fixture
def counter():
    """How each goal of rclpy's own action server ended.

    The bridge cannot call Fast DDS, so a relay hands it the queries. ROS's code decodes them.
    """
    endings = []

    def execute(goal):
        while goal.request.order == ENDLESS and not goal.is_cancel_requested:
            time.sleep(0.05)
        endings.append({ABORTED: "abort", ENDLESS: "canceled"}.get(goal.request.order, "succeed"))
        getattr(goal, endings[-1])()
        return Fibonacci.Result(sequence=[1, 1, 2])

    def judge(goal):
        endings.append(goal.order)
        return GoalResponse.REJECT if goal.order == REFUSED else GoalResponse.ACCEPT

    def relay(name, service):
        client = node.create_client(service, f"/count/_action/{name}", callback_group=group)
        assert client.wait_for_service(30)

        def forward(query):
            request = deserialize_message(bytes(query.payload), service.Request)
            client.call_async(request).add_done_callback(
                lambda done: query.reply(query.key_expr, serialize_message(done.result()))
            )

        queries = router.declare_queryable(f"count/_action/{name}", zenoh.handlers.FifoChannel(9))
        node.create_timer(0.02, lambda: (query := queries.try_recv()) and forward(query), group)

    with open_zenoh("router") as router, rclpy_node("counter", threads=4) as node:
        group = ReentrantCallbackGroup()
        callbacks = {"goal_callback": judge, "cancel_callback": lambda _: CancelResponse.ACCEPT}
        ActionServer(node, Fibonacci, "/count", execute, callback_group=group, **callbacks)
        relay("send_goal", Fibonacci.Impl.SendGoalService)
        relay("get_result", Fibonacci.Impl.GetResultService)
        relay("cancel_goal", Fibonacci.Impl.CancelGoalService)
        yield endings


def count(bench, order, timeout=60):
    """The type comes from the `.action` file that ROS installed."""
    table = f"action = '/count'\ntype = 'test_msgs/action/Fibonacci'\ntimeout = {timeout}"
    domain = f"interfaces = ['{sys.prefix}']\n[do.COUNT]\n{table}\nmessage.order = {order}"
    return bench.run("COUNT", domain)


def test_each_end_of_a_goal_on_rclpys_action_server(bench, counter):
    for order, timeout, expected, words, endings in [
        (5, 60, 0, "", ["succeed"]),
        (REFUSED, 60, 3, "refused the goal", []),
        (ABORTED, 60, 3, "aborted the goal", ["abort"]),
        (ENDLESS, 2, 3, "did not end in 2 s", ["canceled"]),
    ]:
        counter.clear()
        status, _, said = bench.finish(count(bench, order, timeout))
        assert (status, words in said, "by hand" in said) == (expected, True, False), said
        assert counter == [order, *endings]


def test_ctrl_c_cancels_our_goal_and_nobody_elses(bench, counter):
    runs = [count(bench, ENDLESS) for _ in range(2)]
    wait_for("two goals", lambda: counter == [ENDLESS] * 2)
    for cancelled, run in enumerate(runs, 1):
        time.sleep(1)
        assert run.poll() is None
        run.send_signal(signal.SIGINT)
        assert bench.finish(run)[0] == 1
        assert counter.count("canceled") == cancelled
