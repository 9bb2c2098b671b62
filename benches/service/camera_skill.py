"""Runs a skill that reads every 640x480 frame: what that costs, and what a faulty camera does."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from cart import Cart
from numpy.typing import NDArray
from rig import Daemon, arguments, expect, session_of

from evaps_sim.client import free_endpoint, started
from evaps_sim.rover import messages
from evaps_sim.rover.physics import REST

_RATE, _SECONDS, _MOST_MB = 10, 20, 400
_TOPIC = "/camera/image_raw"
# The look matches nothing, so the robot drives on and on.
_SKILL = f"""SKILL format 1
FORWARD UNTIL sign ahead
WHERE:
    sign ahead = match of sign from -20 to 20 deg > 50 %
ROBOT:
    camera = {_TOPIC}
THINGS:
    sign = look 1 0.01 0 {"00" * 192}
"""

Pixels = NDArray[np.uint8]


class Outcome(NamedTuple):
    cores: float
    megabytes: float
    status: int | None
    said: str
    is_stopped: bool


def run(evaps: Path, seconds: float, spoil: Callable[[Pixels], Pixels]) -> Outcome:
    """The camera works for so many seconds of driving, and its pictures are then spoiled."""
    rng, endpoint, moving = np.random.default_rng(0), free_endpoint(), [False]
    with (
        tempfile.TemporaryDirectory(prefix="evaps-camera-") as folder,
        session_of("router", listen=[endpoint]) as session,
        session.declare_subscriber(
            "cmd_vel", lambda it: moving.append(messages.read_twist(it.payload.to_bytes()) != REST)
        ),
        tempfile.TemporaryFile() as log,
    ):
        skill, config = Path(folder, "skill.txt"), Path(folder, "evaps.toml")
        skill.write_text(_SKILL)
        config.write_text(
            f"format = 1\nrobot = 'r1'\nzenoh = {{ mode = 'client', connect = ['{endpoint}'] }}"
        )
        cart = Cart(session, clock=False)
        command = [str(evaps), "run", str(skill), "--drive", "--config", str(config)]
        with started(command, log) as process:

            def film(while_: Callable[[], bool], alter: Callable[[Pixels], Pixels]) -> None:
                deadline = time.monotonic() + seconds + 15
                while while_() and process.poll() is None and time.monotonic() < deadline:
                    pixels = alter(rng.integers(100, 150, (480, 640, 3), np.uint8))
                    frame = messages.image(time.time_ns(), _TOPIC, "camera", "rgb8", pixels)
                    session.put(_TOPIC[1:], frame.payload)
                    cart.obey(1 / _RATE)

            film(lambda: not any(moving), np.asarray)
            expect(any(moving), "the robot sets off")
            running = Daemon(process, session)
            began, used = time.monotonic(), running.cpu_seconds()
            film(lambda: time.monotonic() < began + seconds, np.asarray)
            cores = (running.cpu_seconds() - used) / seconds
            megabytes = running.megabytes("VmHWM")
            film(lambda: True, spoil)
            status, is_stopped = process.poll(), not moving[-1]
        log.seek(0)
        return Outcome(cores, megabytes, status, log.read().decode().strip(), is_stopped)


def main() -> None:
    evaps = arguments(__doc__).parse_args().evaps
    dark = run(evaps, _SECONDS, lambda pixels: pixels // 32)
    expect(dark.cores < 1, f"at {_RATE} Hz it takes {dark.cores:.0%} of a core")
    expect(dark.megabytes < _MOST_MB, f"it takes {dark.megabytes:.0f} MB at most")
    frozen = run(evaps, 2, lambda pixels: np.full_like(pixels, 128))
    for fault, outcome in (("dark", dark), ("frozen", frozen)):
        is_told = outcome.status == 3 and f"is {fault}" in outcome.said
        expect(is_told and outcome.is_stopped, f"a {fault} camera stops it: {outcome.said}")


if __name__ == "__main__":
    main()
