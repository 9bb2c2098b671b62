"""Kills the daemon at random moments of teaching, and looks for every acknowledged example."""

import contextlib
import io
import itertools
import json
import random
import statistics
import subprocess
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from PIL import Image
from rig import Daemon, arguments, daemon, expect

_DISK_MIB = 16
# The rover has no bundle, so the daemon starts quickly.
_CONFIG = "domain = 'rover'\nprivacy.mode = 'drop'\nstate_dir = '{}'"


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


def depth_picture(rng: random.Random) -> bytes:
    png = io.BytesIO()
    Image.frombytes("I;16", (32, 24), rng.randbytes(32 * 24 * 2)).save(png, "PNG")
    return png.getvalue()


def teach(served: Daemon, skill: str, number: int, rng: random.Random) -> str:
    """Returns `kept`, `gone` or the code of the refusal."""
    if not served.ask("teach", {"command": "begin", "skill": skill}):
        return "gone"
    served.put("depth", depth_picture(rng))
    served.put("step", json.dumps({"percepts": [], "state": {"n": number}, "action": "FORWARD"}))
    served.put("percepts", "[]")
    reply = served.ask("teach", {"command": "end", "skill": skill})
    return "kept" if "examples" in reply else reply["error"]["code"] if reply else "gone"


def stored(served: Daemon, skill: str) -> set[int]:
    task = served.ask("teach", {"command": "task", "skill": skill})
    return {round(example["steps"][0]["state"]["n"]) for example in task.get("examples", [])}


def run(evaps: Path, folder: Path, kills: int, is_full: bool) -> None:
    rng, numbers, outcomes = random.Random(0), itertools.count(), Counter[str]()
    config = _CONFIG.format(folder / "state")
    acknowledged: dict[str, set[int]] = {}
    lost: set[int] = set()
    lesson_times = [0.5]
    for turn in range(kills + 1):
        with daemon(evaps, config) as served:
            for skill in list(acknowledged)[-1 if turn < kills else 0 :]:
                lost |= acknowledged[skill] - stored(served, skill)
            if turn == kills:
                break
            # Any moment of the next few lessons, however fast this machine is.
            window = 4 * statistics.median(lesson_times)
            if is_full:
                fill(folder / "filler", rng.randrange(4 << 20))
                # The disk fills up under the daemon's hands, and is full when it next starts.
                filling = threading.Timer(rng.uniform(0, window), fill, [folder / "more", 0])
                filling.start()
            kept = acknowledged[f"skill {turn}"] = set()
            threading.Timer(rng.uniform(0, window), served.process.kill).start()
            for number in numbers:
                began = time.monotonic()
                outcome = teach(served, f"skill {turn}", number, rng)
                outcomes[outcome] += 1
                if outcome == "gone":
                    break
                if outcome == "kept":
                    kept.add(number)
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
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--full", action="store_true", help="on a small full tmpfs; needs root")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="evaps-kills-") as name:
        folder = Path(name)
        with small_disk(folder) if options.full else contextlib.nullcontext():
            run(options.evaps, folder, options.kills, options.full)


if __name__ == "__main__":
    main()
