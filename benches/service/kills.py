"""Kills the daemon at random moments of teaching, and looks for every acknowledged recording."""

import contextlib
import random
import statistics
import subprocess
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from cart import CONFIG, Cart, actions
from rig import Daemon, arguments, daemon, expect

_DISK_MIB = 16


@contextlib.contextmanager
def small_disk(folder: Path) -> Iterator[None]:
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={_DISK_MIB}m", "none", folder], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", folder], check=True)


def fill(filler: Path, leave_bytes: int) -> None:
    """As another program would: to the last byte, or nearly."""
    with filler.open("wb", buffering=0) as file:
        with contextlib.suppress(OSError):
            while True:
                file.write(bytes(1 << 16))
        file.truncate(max(0, file.tell() - leave_bytes))


def teach(served: Daemon, cart: Cart, skill: str, kept: dict[int, int]) -> str:
    """Drives one recording. Returns `kept`, `gone` or the code of the refusal."""
    command, steps = {"skill": skill, "client": "kills"}, 1 + len(kept) % 3
    if not served.ask("teach", {"command": "begin", **command}):
        return "gone"
    cart.go_forward(steps)
    reply = served.ask("teach", {"command": "end", **command})
    if "ids" not in reply:
        return reply["error"]["code"] if reply else "gone"
    kept[reply["ids"][0]] = steps
    return "kept"


def lost_of(served: Daemon, skill: str, kept: dict[int, int]) -> set[int]:
    """The ids of those that are gone, or have other steps."""
    ids = served.ask("teach", {"command": "list", "skill": skill}).get("ids", [])
    examples = served.ask("teach", {"command": "task", "skill": skill}).get("examples", [])
    stored = dict(zip(ids, map(actions, examples), strict=True))
    return {number for number, steps in kept.items() if stored.get(number) != ["FORWARD"] * steps}


def run(evaps: Path, folder: Path, kills: int, is_full: bool) -> None:
    rng, outcomes = random.Random(0), Counter[str]()
    config = CONFIG.format(folder / "state")
    acknowledged: dict[str, dict[int, int]] = {}
    lost: set[int] = set()
    lesson_times = [0.1]
    for turn in range(kills + 1):
        with daemon(evaps, config) as served:
            for skill in list(acknowledged)[-1 if turn < kills else 0 :]:
                lost |= lost_of(served, skill, acknowledged[skill])
            if turn == kills:
                break
            # Any moment of the next two lessons, however fast this machine is.
            window = 2 * statistics.median(lesson_times)
            if is_full:
                fill(folder / "filler", rng.randrange(4 << 20))
                # The disk fills up under the daemon's hands, and is full when it next starts.
                filling = threading.Timer(rng.uniform(0, window), fill, [folder / "more", 0])
                filling.start()
            kept = acknowledged[f"skill {turn}"] = {}
            cart = Cart(served.session, clock=True)
            threading.Timer(rng.uniform(0, window), served.process.kill).start()
            while True:
                began = time.monotonic()
                outcome = teach(served, cart, f"skill {turn}", kept)
                outcomes[outcome] += 1
                if outcome == "gone":
                    break
                if outcome == "kept":
                    lesson_times.append(time.monotonic() - began)
            served.process.wait()
            if is_full:
                filling.join()
                (folder / "more").unlink()
                fill(folder / "filler", 0)
    expect(outcomes["kept"] and (outcomes["too_large"] or not is_full), f"{dict(outcomes)}")
    expect(not lost, f"{kills} kills: the store always opened, and {len(lost)} examples were lost")


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--full", action="store_true", help="on a small full tmpfs; needs root")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="evaps-kills-") as name:
        folder = Path(name)
        with small_disk(folder) if options.full else contextlib.nullcontext():
            run(options.evaps, folder, options.kills, options.full)


if __name__ == "__main__":
    main()
