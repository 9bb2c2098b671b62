"""Writes a rover's bag with `rosbags`, which shares no code with evaps.

The depth frames are real Kinect frames; the drive is scripted. Three times over, the rover drives
until something is nearer than 1.2 m, turns left, and rests.
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image
from rosbags import rosbag1
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

FAR, NEAR = (200, 900, 700, 500, 100), (800, 400)
VISION = {
    "Point2D": "float64 x\nfloat64 y",
    "Pose2D": "Point2D position\nfloat64 theta",
    "BoundingBox2D": "Pose2D center\nfloat64 size_x\nfloat64 size_y",
    "ObjectHypothesis": "string class_id\nfloat64 score",
    "ObjectHypothesisWithPose": "ObjectHypothesis hypothesis\n"
    "geometry_msgs/PoseWithCovariance pose",
    "Detection2D": "std_msgs/Header header\nObjectHypothesisWithPose[] results\n"
    "BoundingBox2D bbox\nstring id",
    "Detection2DArray": "std_msgs/Header header\nDetection2D[] detections",
}
TYPES = get_typestore(Stores.ROS2_JAZZY)
for name, fields in VISION.items():
    TYPES.register(get_types_from_msg(fields, f"vision_msgs/msg/{name}"))


def make(kind, *fields):
    return TYPES.types[kind.replace("/", "/msg/")](*fields)


def header(tick):
    return make("std_msgs/Header", make("builtin_interfaces/Time", tick // 10, 0), "base")


def depth(frames, number, tick):
    pixels = np.array(Image.open(frames / f"frame-{number:06}.depth.png"))[::4, ::4]
    data = np.frombuffer(pixels.astype("<u2").tobytes(), np.uint8)
    return make("sensor_msgs/Image", header(tick), 120, 160, "16UC1", 0, 320, data)


def scan(tick):
    ranges = np.full(360, 2.0, np.float32)
    ranges[260:280] = 0.3  # A wall on the right.
    angles = (0.0, np.radians(359), np.radians(1))
    rest = (0.0, 0.2, 0.12, 3.5, ranges, np.zeros(0, np.float32))
    return make("sensor_msgs/LaserScan", header(tick), *angles, *rest)


def detections(score, tick):
    origin = make("geometry_msgs/Point", 0, 0, 0), make("geometry_msgs/Quaternion", 0, 0, 0, 1)
    pose = make("geometry_msgs/Pose", *origin)
    pose = make("geometry_msgs/PoseWithCovariance", pose, np.zeros(36))
    guesses = [make("vision_msgs/ObjectHypothesis", *one) for one in (("cat", 1), ("box", score))]
    results = [make("vision_msgs/ObjectHypothesisWithPose", guess, pose) for guess in guesses]
    center = make("vision_msgs/Pose2D", make("vision_msgs/Point2D", 1, 2), 0)
    box = make("vision_msgs/BoundingBox2D", center, 3, 4)
    found = make("vision_msgs/Detection2D", header(tick), results, box, "7")
    return make("vision_msgs/Detection2DArray", header(tick), [found, found])


def twist(linear, angular, tick, stamped):
    vectors = (linear, 0, 0), (0, 0, angular)
    plain = make("geometry_msgs/Twist", *(make("geometry_msgs/Vector3", *one) for one in vectors))
    return make("geometry_msgs/TwistStamped", header(tick), plain) if stamped else plain


def drive(options, steps):
    """One demonstration's messages, by tenths of a second from when it starts to move."""
    turn = steps * 10
    for tick in range(-4, turn + 26):
        now = tick + 4
        if tick % 2 == 0:
            near = turn - 5 <= tick < turn + 10
            frames = NEAR if near else FAR
            frame = frames[tick // 2 % len(frames)]
            yield now, "/camera/depth/image_raw", depth(options.frames, frame, now)
            if options.all_sensors:
                yield now, "/scan", scan(now)
                yield now, "/detections", detections(0.9 if near else 0.2, now)
                yield now, "/bumper", make("std_msgs/Bool", near)
        if options.marks and tick in (-2, turn + 25):
            yield now, "/evaps/teach", make("std_msgs/String", "begin park" if tick < 0 else "end")
        if 0 <= tick <= turn + 20:
            # A hand on a joystick is neither steady nor straight.
            wobble = 0.05 * np.sin(tick)
            speeds = (0.2 + wobble / 3, wobble) if tick < turn else (0.01, 0.785 + wobble)
            yield (
                now,
                "/cmd_vel",
                twist(*speeds if tick < turn + 20 else (0, 0), now, options.stamped),
            )


def open_ros2(options):
    writer = Writer(options.out, version=9, storage_plugin=StoragePlugin[options.storage])
    writer.set_compression(CompressionMode[options.compression], CompressionFormat.ZSTD)
    return writer, TYPES, TYPES.serialize_cdr


def open_ros1(options):
    options.out.mkdir()
    writer, noetic = rosbag1.Writer(options.out / "park.bag"), get_typestore(Stores.ROS1_NOETIC)
    if options.compression != "NONE":
        writer.set_compression(rosbag1.Writer.CompressionFormat[options.compression])

    def serialize(message, kind):
        return bytes(TYPES.cdr_to_ros1(TYPES.serialize_cdr(message, kind), kind))

    return writer, noetic, serialize


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("frames", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--storage", default="MCAP", choices=["MCAP", "SQLITE3", "ROS1"])
    parser.add_argument("--compression", default="NONE")
    for flag in ("--stamped", "--marks", "--all-sensors"):
        parser.add_argument(flag, action="store_true")
    options = parser.parse_args()
    writer, types, serialize = (open_ros1 if options.storage == "ROS1" else open_ros2)(options)
    with writer:
        connections = {}
        for index, steps in enumerate((3, 1, 2)):
            for tick, topic, message in drive(options, steps):
                kind = message.__msgtype__
                if topic not in connections:
                    connections[topic] = writer.add_connection(topic, kind, typestore=types)
                time = (1_700_000_000 + 20 * index) * 10**9 + tick * 10**8
                writer.write(connections[topic], time, serialize(message, kind))


if __name__ == "__main__":
    main()
