"""Teaches, learns and runs a skill that needs the camera, over and over, with the page open.

Needs `.venv/bin/pip install -e 'sim[bench]'`, and the weights of `evaps setup`.
"""

import contextlib
import json
import math
import statistics
import threading
import time
from collections import Counter
from collections.abc import Callable

import numpy as np
import zenoh
from cart import Cart
from rig import Daemon, arguments, daemon, expect
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from evaps_sim.client import Json, free_endpoint
from evaps_sim.rover import messages
from evaps_sim.rover.physics import REST, Twist

_SKILL = {"skill": "soak"}
_KEPT_DRIVES = 6
_WARM_UP_SHARE = 0.2
_MOST_MB, _MOST_GROWTH_MB = 500, 10


def watch(address: str, received: Counter[str]) -> None:
    """As the page does, which acknowledges all that it gets."""
    with (
        contextlib.suppress(ConnectionClosed),
        connect(f"ws://{address}/live", proxy=None) as socket,
    ):
        for message in socket:
            kind = "picture" if isinstance(message, bytes) else "frame"
            received[kind] += 1
            socket.send(json.dumps({"type": f"got_{kind}"}))


def film(served: Daemon, width: int, rate: float, has_sign: Callable[[], bool]) -> None:
    rng, height = np.random.default_rng(0), width * 3 // 4
    while served.process.poll() is None:
        pixels = rng.integers(120, 130, (height, width, 3), np.uint8)
        if has_sign():
            pixels[height // 3 : height * 2 // 3, width // 3 : width * 2 // 3] = (220, 30, 30)
        frame = messages.image(time.time_ns(), "/camera/image_raw", "camera", "rgb8", pixels)
        # The session closes just before the daemon ends.
        with contextlib.suppress(zenoh.ZError):
            served.session.put("camera/image_raw", frame.payload)
        time.sleep(1 / rate)


def teach(served: Daemon, cart: Cart, is_left: bool) -> Json:
    """Left at the sign, and else right. Returns what is learned of the last few drives."""
    served.ask("teach", {"command": "begin", **_SKILL})
    cart.drive(REST, 1)
    cart.drive(Twist(0, math.pi / 4 if is_left else -math.pi / 4), 2)
    cart.drive(REST, 1)
    if served.ask("teach", {"command": "end"}).get("examples", 0) > _KEPT_DRIVES:
        served.ask("teach", {"command": "remove", "example": 1, **_SKILL})
    return served.ask("teach", {"command": "synthesize", **_SKILL})


def run(served: Daemon, cart: Cart, version: int) -> str:
    served.ask("approve", {"version": version, **_SKILL})
    cart.drive(REST, 2)
    progress = served.ask("run", _SKILL)
    while progress.get("state") in ("running", "blocked"):
        cart.obey(0.5)
        progress = served.ask("status")["run"]
    return str(progress.get("cause") or progress.get("state", "refused"))


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--width", type=int, default=640, help="of the camera's picture")
    parser.add_argument("--rate", type=float, default=15, help="pictures a second")
    parser.add_argument("--rest", type=float, default=20, help="seconds between rounds")
    options = parser.parse_args()
    address = free_endpoint().removeprefix("tcp/")
    config = (
        f"domain = 'auto'\nallow_motion = true\nweb.listen = '{address}'\n"
        "sensing.camera = '/camera/image_raw'"
    )
    memory: list[float] = []
    received, runs = Counter[str](), Counter[str]()
    with daemon(options.evaps, config) as served:

        def has_sign() -> bool:
            return len(memory) % 2 == 0

        viewer = threading.Thread(target=watch, args=(address, received), daemon=True)
        viewer.start()
        filming = (served, options.width, options.rate, has_sign)
        threading.Thread(target=film, args=filming, daemon=True).start()
        cart, end = Cart(served.session, clock=False), time.monotonic() + 60 * options.minutes
        while time.monotonic() < end:
            cart.drive(REST, 2 + options.rest * (len(memory) >= _KEPT_DRIVES))
            result = teach(served, cart, is_left=has_sign())
            program: Json = next(iter(result.get("programs", [])), {})
            if program.get("verified") and "THINGS:" in program["file"]:
                runs[run(served, cart, result["skill_version"])] += 1
            memory.append(served.megabytes())
        peak, is_open = served.megabytes("VmHWM"), viewer.is_alive()
        load = served.cpu_seconds() / (60 * options.minutes)

    warm = memory[int(len(memory) * _WARM_UP_SHARE) :]
    quarter = max(1, len(warm) // 4)
    early, late = statistics.median(warm[:quarter]), statistics.median(warm[-quarter:])
    print(f"memory: {early:.0f} MB after warm-up, {late:.0f} MB at the end, {peak:.0f} MB at most")
    print(f"the daemon took {load:.0%} of a core")
    expect(is_open and received["picture"], f"the page stayed open, and got {dict(received)}")
    expect(runs["finished"], f"of {len(memory)} rounds, the runs with the encoder: {dict(runs)}")
    expect(peak < _MOST_MB and late - early < _MOST_GROWTH_MB, "memory is flat and under 500 MB")


if __name__ == "__main__":
    main()
