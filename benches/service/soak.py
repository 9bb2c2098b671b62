"""Streams 640x480 colour and depth at 30 Hz, with teaching, tasks and faulty messages mixed in."""

import itertools
import json
import random
import statistics
import struct
import threading
import time
from collections import Counter
from pathlib import Path

from PIL import Image
from rig import Daemon, arguments, best, daemon, expect, shown

_WIDTH, _HEIGHT, _RATE = 640, 480, 30
_WARM_UP_SHARE = 0.2
_MOST_MB, _MOST_GROWTH_MB = 300, 10


def ros_image(encoding: str, data: bytes) -> bytes:
    name = encoding.encode() + b"\0"
    body = struct.pack("<iII4sIII", 0, 0, 4, b"cam", _HEIGHT, _WIDTH, len(name)) + name + b"\0"
    body += bytes(-len(body) % 4) + struct.pack("<II", len(data) // _HEIGHT, len(data))
    return b"\0\1\0\0" + body + data


def stream(served: Daemon, frames: dict[str, bytes], end: float, waits: list[float]) -> None:
    """Publishes with blocking congestion control, so that a daemon that stalls shows as a wait."""
    began = time.monotonic()
    for tick in itertools.count():
        time.sleep(max(0, began + tick / _RATE - time.monotonic()))
        if (now := time.monotonic()) > end:
            return
        for name, frame in frames.items():
            served.put(name, frame)
        waits.append(time.monotonic() - now)


def disturb(served: Daemon, frames: dict[str, bytes], rng: random.Random) -> dict[str, bool]:
    """One round of everything else. Returns what went right."""
    served.ask("teach", {"command": "begin", "skill": "soak"})
    for action in ("TURN_LEFT", "ATTACK"):
        time.sleep(0.5)
        served.put("step", json.dumps({"percepts": [], "action": action}))
    served.put("percepts", "[]")
    kept = served.ask("teach", {"command": "end", "skill": "soak"})
    taught = served.ask("teach", {"command": "synthesize", "skill": "soak"})
    if kept.get("examples", 0) >= 5:
        served.ask("teach", {"command": "remove", "skill": "soak", "all": True})
    for name in ("camera", "depth", "map", "percepts", "state", "action", "step", "teach"):
        frame = frames.get(name, b'{"percepts": [')
        served.put(name, rng.choice([rng.randbytes(999), frame[: rng.randrange(len(frame))], b""]))
    return {
        "taught": best(taught) == "DEF run m( TURN_LEFT ATTACK m)",
        "solved": best(served.ask("synthesize", shown("MOVE_LEFT"))) == "DEF run m( MOVE_LEFT m)",
        "refused": "error" in served.ask("synthesize", rng.randbytes(999)),
    }


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--photo", type=Path, help="what the camera sees; a fractal by default")
    options = parser.parse_args()
    fractal = Image.effect_mandelbrot((_WIDTH, _HEIGHT), (-2, -1, 1, 1), 99)
    photo = Image.open(options.photo) if options.photo else fractal
    frames = {
        "camera": ros_image("rgb8", photo.convert("RGB").resize(fractal.size).tobytes()),
        "depth": ros_image("16UC1", b"".join(bytes([one, 4]) for one in fractal.tobytes())),
    }
    rng, right, rounds = random.Random(0), Counter[str](), 0
    waits: list[float] = []
    memory: list[float] = []
    safe = itertools.count()
    with daemon(options.evaps) as served:
        expect(served.ask("status")["privacy"] == "mask", "the face detector runs")
        viewer = served.session.declare_subscriber(served.key("camera/safe"), lambda _: next(safe))
        end = time.monotonic() + 60 * options.minutes
        camera = threading.Thread(target=stream, args=(served, frames, end, waits), daemon=True)
        camera.start()
        with viewer:
            while time.monotonic() < end:
                rounds += 1
                right.update(name for name, holds in disturb(served, frames, rng).items() if holds)
                time.sleep(1)
                memory.append(served.megabytes())
            camera.join()
            peak, status = served.megabytes("VmHWM"), served.ask("status")

    warm = memory[int(len(memory) * _WARM_UP_SHARE) :]
    early, late = (
        statistics.median(part) for part in (warm[: len(warm) // 4], warm[-len(warm) // 4 :])
    )
    print({name: count for name, count in status.items() if type(count) is int and count})
    print(f"{len(waits)} pairs of frames sent, {next(safe)} masked frames received")
    usual, longest = 1000 * statistics.median(waits), 1000 * max(waits)
    print(f"a pair took {usual:.1f} ms to send, {longest:.0f} ms at most")
    print(f"memory: {early:.0f} MB after warm-up, {late:.0f} MB at the end, {peak:.0f} MB at most")
    expect(status.get("ready"), "the daemon still runs")
    expect(sum(right.values()) == 3 * rounds, f"of {rounds} rounds: {dict(right)}")
    expect(peak < _MOST_MB and late - early < _MOST_GROWTH_MB, "memory is flat and under 300 MB")
    expect(
        len(waits) >= 0.99 * _RATE * 60 * options.minutes and max(waits) < 1, "the rate was kept"
    )


if __name__ == "__main__":
    main()
