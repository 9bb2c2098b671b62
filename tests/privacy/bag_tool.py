"""Writes and reads recordings with PyPI's `rosbags` and `mcap`, which share no code with evaps."""

import sys
from pathlib import Path

import numpy as np
from mcap.reader import SeekingReader
from rosbags.interfaces import (
    Qos,
    QosDurability,
    QosHistory,
    QosLiveliness,
    QosReliability,
    QosTime,
)
from rosbags.rosbag2 import Reader, StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore


def write(bag, jpeg, rgb):
    """Two messages on each of four topics, around a 500 by 375 photograph."""
    store = get_typestore(Stores.ROS2_JAZZY)
    image, compressed, text, header, time = (
        store.types[name]
        for name in (
            "sensor_msgs/msg/Image",
            "sensor_msgs/msg/CompressedImage",
            "std_msgs/msg/String",
            "std_msgs/msg/Header",
            "builtin_interfaces/msg/Time",
        )
    )
    head = header(time(7, 9), "eye")
    depth = np.arange(1000, 1012, dtype="<u2").view(np.uint8)
    messages = {
        "/camera/image_raw": image(head, 375, 500, "rgb8", 0, 1500, np.fromfile(rgb, np.uint8)),
        "/camera/image_raw/compressed": compressed(head, "jpeg", np.fromfile(jpeg, np.uint8)),
        "/camera/depth": image(head, 3, 4, "16UC1", 0, 8, depth),
        "/chatter": text("hello"),
    }
    never = QosTime(0, 0)
    qos = Qos(
        QosHistory.KEEP_LAST,
        5,
        QosReliability.BEST_EFFORT,
        QosDurability.VOLATILE,
        never,
        never,
        QosLiveliness.AUTOMATIC,
        never,
        avoid_ros_namespace_conventions=False,
    )
    with Writer(bag, version=9, storage_plugin=StoragePlugin.MCAP) as writer:
        for topic, message in messages.items():
            kind = message.__msgtype__
            link = writer.add_connection(topic, kind, typestore=store, offered_qos_profiles=[qos])
            for log_time in (100, 200):
                writer.write(link, log_time, store.serialize_cdr(message, kind))


def count(*bags):
    """Prints each bag's number of messages, once both readers and the index agree on it."""
    for bag in bags:
        with Reader(bag) as reader:
            messages = sum(1 for _ in reader.messages())
            assert messages == reader.message_count, bag
        (part,) = bag.glob("*.mcap") if bag.is_dir() else [bag]
        with part.open("rb") as stream:
            reader = SeekingReader(stream, validate_crcs=True)
            summary = reader.get_summary()
            assert summary.chunk_indexes and summary.statistics.message_count == messages, bag
            assert sum(1 for _ in reader.iter_messages()) == messages, bag
        print(messages)


if __name__ == "__main__":
    {"write": write, "count": count}[sys.argv[1]](*map(Path, sys.argv[2:]))
