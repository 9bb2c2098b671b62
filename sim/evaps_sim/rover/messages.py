"""The rover's ROS 2 messages in little-endian CDR, and their definitions for a bag."""

import math
import re
import struct
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..pictures import Picture
from .physics import TICK, Twist
from .room import Pose

SECOND = 10**9

_FIELDS = {
    "builtin_interfaces/Time": "int32 sec, uint32 nanosec",
    "std_msgs/Header": "builtin_interfaces/Time stamp, string frame_id",
    "std_msgs/String": "string data",
    "rosgraph_msgs/Clock": "builtin_interfaces/Time clock",
    "geometry_msgs/Vector3": "float64 x, float64 y, float64 z",
    "geometry_msgs/Point": "float64 x, float64 y, float64 z",
    "geometry_msgs/Quaternion": "float64 x, float64 y, float64 z, float64 w",
    "geometry_msgs/Pose": "geometry_msgs/Point position, geometry_msgs/Quaternion orientation",
    "geometry_msgs/Twist": "geometry_msgs/Vector3 linear, geometry_msgs/Vector3 angular",
    "geometry_msgs/PoseWithCovariance": "geometry_msgs/Pose pose, float64[36] covariance",
    "geometry_msgs/TwistWithCovariance": "geometry_msgs/Twist twist, float64[36] covariance",
    "geometry_msgs/Transform": "geometry_msgs/Vector3 translation, "
    "geometry_msgs/Quaternion rotation",
    "geometry_msgs/TransformStamped": "std_msgs/Header header, string child_frame_id, "
    "geometry_msgs/Transform transform",
    "tf2_msgs/TFMessage": "geometry_msgs/TransformStamped[] transforms",
    "nav_msgs/Odometry": "std_msgs/Header header, string child_frame_id, "
    "geometry_msgs/PoseWithCovariance pose, geometry_msgs/TwistWithCovariance twist",
    "sensor_msgs/LaserScan": "std_msgs/Header header, float32 angle_min, float32 angle_max, "
    "float32 angle_increment, float32 time_increment, float32 scan_time, float32 range_min, "
    "float32 range_max, float32[] ranges, float32[] intensities",
    "sensor_msgs/Image": "std_msgs/Header header, uint32 height, uint32 width, string encoding, "
    "uint8 is_bigendian, uint32 step, uint8[] data",
    "sensor_msgs/RegionOfInterest": "uint32 x_offset, uint32 y_offset, uint32 height, "
    "uint32 width, bool do_rectify",
    "sensor_msgs/CameraInfo": "std_msgs/Header header, uint32 height, uint32 width, "
    "string distortion_model, float64[] d, float64[9] k, float64[9] r, float64[12] p, "
    "uint32 binning_x, uint32 binning_y, sensor_msgs/RegionOfInterest roi",
}
_ENCAPSULATION = b"\0\1\0\0"
_NO_COVARIANCE = bytes(36 * 8)


class Message(NamedTuple):
    topic: str
    type: str
    nanoseconds: int
    payload: bytes


class Mount(NamedTuple):
    """Where a sensor's frame lies in `base_link`."""

    position: tuple[float, float, float]
    quaternion: tuple[float, float, float, float] = (0, 0, 0, 1)


def definition(type_name: str) -> str:
    """A type such as `std_msgs/msg/String`, with those that it uses, in the ros2msg encoding."""
    names = [type_name.replace("/msg/", "/")]
    for name in names:
        names += [n for n in dict.fromkeys(re.findall(r"\w+/\w+", _FIELDS[name])) if n not in names]
    texts = [_FIELDS[name].replace(", ", "\n") + "\n" for name in names]
    used = (f"{'=' * 80}\nMSG: {n}\n{text}" for n, text in zip(names[1:], texts[1:], strict=True))
    return texts[0] + "".join(used)


class _Cdr:
    def __init__(self) -> None:
        self._body = bytearray()

    def numbers(self, code: str, *values: float) -> "_Cdr":
        self._body += bytes(-len(self._body) % struct.calcsize(code))
        return self.raw(struct.pack(f"<{len(values)}{code}", *values))

    def raw(self, data: bytes) -> "_Cdr":
        self._body += data
        return self

    def string(self, text: str) -> "_Cdr":
        data = text.encode() + b"\0"
        return self.numbers("I", len(data)).raw(data)

    def header(self, now: int, frame: str) -> "_Cdr":
        return self.numbers("I", *divmod(now, SECOND)).string(frame)

    def on(self, topic: str, type_name: str, now: int) -> Message:
        return Message(topic, type_name, now, _ENCAPSULATION + self._body)


def clock(now: int) -> Message:
    return _Cdr().numbers("I", *divmod(now, SECOND)).on("/clock", "rosgraph_msgs/msg/Clock", now)


def teach(now: int, mark: str) -> Message:
    return _Cdr().string(mark).on("/evaps/teach", "std_msgs/msg/String", now)


def twist(now: int, command: Twist, topic: str = "/cmd_vel") -> Message:
    cdr = _Cdr().numbers("d", command.linear, 0, 0, 0, 0, command.angular)
    return cdr.on(topic, "geometry_msgs/msg/Twist", now)


def read_twist(payload: bytes) -> Twist | None:
    """None for anything but a little-endian `Twist` of finite numbers."""
    if len(payload) != 52 or payload[:2] != _ENCAPSULATION[:2]:
        return None
    linear, *_, angular = struct.unpack_from("<6d", payload, 4)
    return Twist(linear, angular) if math.isfinite(linear + angular) else None


def odometry(now: int, pose: Pose, velocity: Twist) -> Message:
    half = pose.heading / 2
    cdr = _Cdr().header(now, "odom").string("base_link")
    cdr.numbers("d", pose.x, pose.y, 0, 0, 0, math.sin(half), math.cos(half)).raw(_NO_COVARIANCE)
    cdr.numbers("d", velocity.linear, 0, 0, 0, 0, velocity.angular).raw(_NO_COVARIANCE)
    return cdr.on("/odom", "nav_msgs/msg/Odometry", now)


def scan(now: int, ranges: NDArray[np.float32], nearest: float, farthest: float) -> Message:
    """A full turn that starts straight behind."""
    step = math.tau / len(ranges)
    cdr = _Cdr().header(now, "laser")
    cdr.numbers("f", -math.pi, math.pi - step, step, 0, TICK, nearest, farthest)
    cdr.numbers("I", len(ranges)).raw(ranges.tobytes()).numbers("I", 0)
    return cdr.on("/scan", "sensor_msgs/msg/LaserScan", now)


def image(now: int, topic: str, frame: str, encoding: str, pixels: NDArray[Any]) -> Message:
    payload = Picture(encoding, pixels).to_cdr(*divmod(now, SECOND), frame)
    return Message(topic, "sensor_msgs/msg/Image", now, payload)


def occupancy_grid(
    now: int, frame: str, cells: NDArray[np.int8], origin: tuple[float, float], cell: float
) -> bytes:
    """`cells` has a row for each y, from the lowest up."""
    cdr = _Cdr().header(now, frame).numbers("I", *divmod(now, SECOND)).numbers("f", cell)
    cdr.numbers("I", *cells.shape[::-1]).numbers("d", *origin, 0, 0, 0, 0, 1)
    cdr.numbers("I", cells.size).raw(cells.tobytes())
    return cdr.on("/map", "nav_msgs/msg/OccupancyGrid", now).payload


def camera_info(now: int, topic: str, frame: str, size: tuple[int, int], focal: float) -> Message:
    width, height = size
    cx, cy = (width - 1) / 2, (height - 1) / 2
    cdr = _Cdr().header(now, frame).numbers("I", height, width).string("plumb_bob")
    cdr.numbers("I", 5).numbers("d", 0, 0, 0, 0, 0)
    cdr.numbers("d", focal, 0, cx, 0, focal, cy, 0, 0, 1).numbers("d", 1, 0, 0, 0, 1, 0, 0, 0, 1)
    cdr.numbers("d", focal, 0, cx, 0, 0, focal, cy, 0, 0, 0, 1, 0)
    cdr.numbers("I", 0, 0, 0, 0, 0, 0).raw(b"\0")
    return cdr.on(topic, "sensor_msgs/msg/CameraInfo", now)


def static_transforms(now: int, mounts: Mapping[str, Mount]) -> Message:
    cdr = _Cdr().numbers("I", len(mounts))
    for frame, mount in mounts.items():
        cdr.header(now, "base_link").string(frame).numbers("d", *mount.position, *mount.quaternion)
    return cdr.on("/tf_static", "tf2_msgs/msg/TFMessage", now)
