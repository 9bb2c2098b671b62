"""Records the demonstrations that `evaps demo` plays.

.venv/bin/python scripts/record_demo.py assets/demo.mcap
"""

import argparse
import io
import itertools
import json
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from evaps_sim import engine, pictures
from evaps_sim.doom import Doom
from evaps_sim.simulator import Observation

SKILL = "aim and fire"
# How many turns each demonstration takes before the demon is in the sights.
TURNS = (2, 0, 4, 1, 3)
FIRST_SEED = 4_200_000_000
STEP_NS = 250_000_000
TYPES = get_typestore(Stores.ROS2_JAZZY)

Step = tuple[Observation, str | None]


def demonstrate(doom: Doom, seed: int, wanted: tuple[str, ...]) -> list[Step]:
    seen, steps = doom.reset(seed, wanted), list[Step]()
    while "INTARGET Demon" not in seen.percepts and len(steps) <= max(TURNS):
        steps.append((seen, "TURN_LEFT"))
        seen = doom.step("TURN_LEFT", wanted)
    return [*steps, (seen, "ATTACK"), (doom.step("ATTACK", wanted), None)]


def text(data: str) -> Any:
    return TYPES.types["std_msgs/msg/String"](data=data)


def picture(name: str, pixels: Any, time: int) -> Any:
    kind = "jpeg" if name == "camera" else "png"
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, kind, quality=85, optimize=True)
    stamp = TYPES.types["builtin_interfaces/msg/Time"](*divmod(time, 10**9))
    header = TYPES.types["std_msgs/msg/Header"](stamp=stamp, frame_id=name)
    data = np.frombuffer(file.getvalue(), np.uint8)
    return TYPES.types["sensor_msgs/msg/CompressedImage"](header=header, format=kind, data=data)


def messages(doom: Doom) -> Iterator[tuple[int, str, Any]]:
    seeds, clock = itertools.count(FIRST_SEED), itertools.count(STEP_NS, STEP_NS)
    for turns in TURNS:
        seed = next(seed for seed in seeds if len(demonstrate(doom, seed, ())) == turns + 2)
        yield next(clock), "teach", text(json.dumps({"command": "begin", "skill": SKILL}))
        for seen, action in demonstrate(doom, seed, pictures.NAMES):
            time = next(clock)
            for name, drawn in seen.pictures.items():
                yield time, name, picture(name, drawn.pixels, time)
            yield time, "percepts", text(json.dumps(seen.percepts))
            yield time, "state", text(json.dumps(seen.state))
            if action:
                yield time + 1, "action", text(action)
        yield next(clock), "teach", text(json.dumps({"command": "end", "skill": SKILL}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    out = parser.parse_args().out
    with tempfile.TemporaryDirectory() as folder, engine.running() as (game, room):
        writer = Writer(Path(folder, "demo"), version=9, storage_plugin=StoragePlugin.MCAP)
        writer.set_compression(CompressionMode.STORAGE, CompressionFormat.ZSTD)
        with writer:
            connections = {}
            for time, key, message in messages(Doom(game, room)):
                topic, kind = f"/evaps/demo/{key}", message.__msgtype__
                if key not in connections:
                    connections[key] = writer.add_connection(topic, kind, typestore=TYPES)
                writer.write(connections[key], time, TYPES.serialize_cdr(message, kind))
        shutil.move(next(Path(folder, "demo").glob("*.mcap")), out)


if __name__ == "__main__":
    main()
