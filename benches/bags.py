"""Peak memory of `evaps synth` on a small and a large bag of each format.

Each bag has the same three marked drives. The large one goes on with the robot at rest, its laser
and its 640x480 depth camera still running.
"""

import argparse
import itertools
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

TYPES = get_typestore(Stores.ROS2_HUMBLE)
DRIVE_TICKS = 60


def make(kind: str, *fields: Any) -> Any:
    return TYPES.types[kind.replace("/", "/msg/")](*fields)


def messages() -> Iterator[tuple[int, str, Any]]:
    """By tenths of a second, for ever."""
    header = make("std_msgs/Header", make("builtin_interfaces/Time", 0, 0), "base_link")
    pixels = np.random.default_rng(0).integers(3000, 3100, 640 * 480).astype("<u2")
    depth = make("sensor_msgs/Image", header, 480, 640, "16UC1", 0, 1280, pixels.view(np.uint8))
    for tick in itertools.count():
        drive, moment = divmod(tick, DRIVE_TICKS)
        if drive < 3 and moment in (2, DRIVE_TICKS - 2):
            yield tick, "/evaps/teach", make("std_msgs/String", "begin" if moment == 2 else "end")
        speed = 0.3 if drive < 3 and 10 <= moment < 50 else 0.0
        vectors = (make("geometry_msgs/Vector3", x, 0, 0) for x in (speed, 0.0))
        yield tick, "/cmd_vel", make("geometry_msgs/Twist", *vectors)
        beams = (0, 6.27, np.radians(1), 0, 0, 0.1, 9, np.full(360, 3, "f4"), np.zeros(0, "f4"))
        yield tick, "/scan", make("sensor_msgs/LaserScan", header, *beams)
        yield tick, "/camera/depth/image_raw", depth


def write(path: Path, storage: str, megabytes: int) -> None:
    writer: Any
    if storage == "ROS1":
        writer, types = rosbag1.Writer(path), get_typestore(Stores.ROS1_NOETIC)
    else:
        plugin = rosbag2.StoragePlugin[storage]
        writer, types = rosbag2.Writer(path, version=9, storage_plugin=plugin), TYPES
    connections, written = {}, 0
    with writer:
        for tick, topic, message in messages():
            kind = message.__msgtype__
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=types)
            data = TYPES.serialize_cdr(message, kind)
            data = TYPES.cdr_to_ros1(data, kind) if storage == "ROS1" else data
            writer.write(connections[topic], (tick + 1) * 10**8, data)
            written += len(data)
            if written >= megabytes * 10**6:
                return


def peak_megabytes(evaps: Path, bag: Path) -> float:
    # GNU time starts it from a small process; a child of this one would count our own peak.
    command = ["/usr/bin/time", "-f", "%M", os.fspath(evaps), "synth", os.fspath(bag)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0 or "FORWARD" not in done.stdout:
        raise SystemExit(done.stdout + done.stderr)
    return int(done.stderr.split()[-1]) * 1024 / 10**6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("evaps", type=Path)
    parser.add_argument("--megabytes", type=int, nargs=2, default=[200, 2000])
    options = parser.parse_args()
    for storage in "MCAP", "SQLITE3", "ROS1":
        peaks = []
        for megabytes in options.megabytes:
            with tempfile.TemporaryDirectory() as folder:
                bag = Path(folder, "drive.bag" if storage == "ROS1" else "drive")
                write(bag, storage, megabytes)
                peaks.append(peak_megabytes(options.evaps, bag))
        small, large = peaks
        print(f"{storage:8} {small:4.0f} MB, then {large:4.0f} MB: {large / small:.2f}", flush=True)


if __name__ == "__main__":
    main()
