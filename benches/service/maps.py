"""Teaches 200 demonstrations of 100 steps under one map, and asks for them as a task."""

import json
import random
import struct

from rig import arguments, daemon, expect

_SIDE, _MOST_MB = 160, 300


def occupancy_grid() -> bytes:
    """Its picture is large, and many copies of that compress to almost nothing."""
    cells = bytes(random.Random(0).choices([0, 100, 255], k=_SIDE * _SIDE))
    body = struct.pack("<iII4siIfII4x7d", 0, 0, 4, b"map", 0, 0, 0.05, _SIDE, _SIDE, *[0] * 6, 1)
    return b"\0\1\0\0" + body + struct.pack("<I", len(cells)) + cells


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--demonstrations", type=int, default=200)
    options = parser.parse_args()
    with daemon(options.evaps, "domain = 'rover'\nprivacy.mode = 'drop'") as served:
        served.put("map", occupancy_grid())
        served.put("percepts", json.dumps(["front clear"]))
        for _ in range(options.demonstrations):
            served.ask("teach", {"command": "begin", "skill": "s"})
            for _ in range(100):
                served.put("action", "FORWARD")
            served.ask("teach", {"command": "end"})
        examples = served.ask("teach", {"command": "task", "skill": "s"}).get("examples", [])
        mapped = sum("map" in example["steps"][0] for example in examples)
        is_whole = len(examples) == options.demonstrations and mapped
        expect(is_whole, f"the task has {len(examples)} examples, {mapped} with their maps")
        peak = served.megabytes("VmHWM")
        expect(peak < _MOST_MB, f"the daemon peaked at {peak:.0f} MB")


if __name__ == "__main__":
    main()
