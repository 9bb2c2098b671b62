"""One small robot in a corridor, as an rclpy node on Fast DDS and as a node on rmw_zenoh's keys."""

import asyncio
import math
import threading
import time
from contextlib import ExitStack, contextmanager

import asyncio_for_robotics as afor
import geometry_msgs.msg
import nav_msgs.msg
import pyzeros
import rclpy
import sensor_msgs.msg
import std_msgs.msg
from conftest import open_zenoh
from rclpy.executors import MultiThreadedExecutor, SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from ros2_pyterfaces.cyclone import all_msgs, all_srvs

BEAMS = 90
PERIOD = 0.1


class Body:
    """It faces a wall at x = `wall`, and keeps to its last command for good."""

    def __init__(self):
        self.x, self.wall, self.speed, self.time = 0.0, 2.0, 0.0, time.monotonic()
        self.grips = []

    def obey(self, message):
        self.advance()
        self.speed = message.twist.linear.x

    def advance(self):
        before, self.time = self.time, time.monotonic()
        self.x += self.speed * (self.time - before)

    def sense(self, scan, odometry):
        self.advance()
        scan.angle_increment, scan.angle_max = math.tau / BEAMS, math.tau * (1 - 1 / BEAMS)
        scan.range_min, scan.range_max = 0.1, 10.0
        scan.ranges = [self.reach(math.tau * beam / BEAMS) for beam in range(BEAMS)]
        odometry.pose.pose.position.x, odometry.pose.pose.orientation.w = self.x, 1.0
        return scan, odometry

    def reach(self, angle):
        ahead = (self.wall - self.x) / math.cos(angle) if math.cos(angle) > 0.01 else math.inf
        return min(ahead, 1.5 / max(abs(math.sin(angle)), 0.01), 9.0)


@contextmanager
def rclpy_node(name, threads=1):
    rclpy.init()
    node = rclpy.create_node(name)
    executor = MultiThreadedExecutor(threads) if threads > 1 else SingleThreadedExecutor()
    executor.add_node(node)
    thread = threading.Thread(target=executor.spin, daemon=True)
    thread.start()
    try:
        yield node
    finally:
        executor.shutdown(5)
        thread.join(5)
        node.destroy_node()
        rclpy.shutdown()


class DdsRobot(Body):
    """Its base takes `TwistStamped`, and `/ready` is published once, latched."""

    def __init__(self, node):
        super().__init__()
        scan, odometry = sensor_msgs.msg.LaserScan, nav_msgs.msg.Odometry
        self.command_type = geometry_msgs.msg.TwistStamped
        outlets = [
            node.create_publisher(scan, "/scan", qos_profile_sensor_data),
            node.create_publisher(odometry, "/odom", 10),
        ]

        def tick():
            for outlet, message in zip(outlets, self.sense(scan(), odometry()), strict=True):
                outlet.publish(message)

        node.create_timer(PERIOD, tick)
        node.create_subscription(self.command_type, "/cmd_vel", self.obey, 10)
        self.stick = node.create_publisher(self.command_type, "/cmd_vel", 10)
        self.marks = node.create_publisher(std_msgs.msg.String, "/evaps/teach", 10)
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        ready = node.create_publisher(std_msgs.msg.Bool, "/ready", latched)
        ready.publish(std_msgs.msg.Bool(data=True))

    def steer(self, speed):
        command = self.command_type()
        command.twist.linear.x = speed
        self.stick.publish(command)

    def mark(self, text):
        self.marks.publish(std_msgs.msg.String(data=text))


class ZenohRobot(Body):
    """The same in pyzeros, in ROS domain 7, with a `SetBool` service and a lamp."""

    def __init__(self):
        super().__init__()
        self.lamps, self.ready, self.loop = [], threading.Event(), None

    @contextmanager
    def running(self):
        with ExitStack() as sessions:
            sessions.enter_context(open_zenoh("router"))
            session = sessions.enter_context(open_zenoh("client"))

            def spin():
                with pyzeros.auto_context("base", session, domain_id=7):
                    asyncio.run(self.main())

            thread = threading.Thread(target=spin, daemon=True)
            thread.start()
            assert self.ready.wait(30)
            try:
                yield self
            finally:
                self.ready.clear()
                thread.join(60)

    @afor.scoped
    async def main(self):
        self.loop = asyncio.get_running_loop()
        self.stick = pyzeros.Pub(all_msgs.TwistStamped, "/cmd_vel")
        self.marks = pyzeros.Pub(all_msgs.String, "/evaps/teach")
        outlets = pyzeros.Pub(all_msgs.LaserScan, "/scan"), pyzeros.Pub(all_msgs.Odometry, "/odom")

        async def follow(source, take):
            async for message in source.listen_reliable():
                take(message)

        tasks = [
            asyncio.create_task(follow(source, take))
            for source, take in [
                (pyzeros.Sub(all_msgs.TwistStamped, "/cmd_vel"), self.obey),
                (pyzeros.Sub(all_msgs.ColorRGBA, "/lamp"), self.lamps.append),
                (pyzeros.Server(all_srvs.SetBool, "/grip"), self.grip),
            ]
        ]
        self.ready.set()
        while self.ready.is_set():
            messages = self.sense(all_msgs.LaserScan(), all_msgs.Odometry())
            for outlet, message in zip(outlets, messages, strict=True):
                outlet.publish(message)
            await asyncio.sleep(PERIOD)
        for task in tasks:
            task.cancel()

    def grip(self, responder):
        self.grips.append(responder.request.data)
        responder.response.success, responder.response.message = responder.request.data, "stuck"
        responder.send()

    def steer(self, speed):
        command = all_msgs.TwistStamped()
        command.twist.linear.x = speed
        self.loop.call_soon_threadsafe(self.stick.publish, command)

    def mark(self, text):
        self.loop.call_soon_threadsafe(self.marks.publish, all_msgs.String(data=text))
