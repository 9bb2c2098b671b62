"""Kills the daemon while it migrates a store of format 1, and asks the next for all it held."""

import json
import random
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

from cart import CONFIG, RELEASED, released_store
from rig import arguments, daemon, expect, serving

from evaps_sim.client import free_endpoint

_REPLIES = json.loads((RELEASED / "store-1.replies.json").read_text())


def wait_until(process: "subprocess.Popen[bytes]", store: Path, is_drafting: bool) -> float:
    """Also returns if the migration is over. A draft is renamed to take the old store's place."""
    draft = store.with_suffix(".new")
    while draft.exists() != is_drafting and store.stat().st_nlink > 1 and process.poll() is None:
        time.sleep(0.0002)
    return time.monotonic()


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--kills", type=int, default=1000)
    options = parser.parse_args()
    rng, released, moments, wrong = random.Random(0), released_store(), Counter[str](), 0
    durations: list[float] = []
    for turn in range(-3, options.kills):
        with tempfile.TemporaryDirectory(prefix="evaps-migration-") as folder:
            store, old = Path(folder, "store.redb"), Path(folder, "old")
            store.write_bytes(released)
            old.hardlink_to(store)
            config = f"{CONFIG.format(folder)}\nrobot = 'r1'\nzenoh.listen = ['{free_endpoint()}']"
            with serving(options.evaps, config) as process:
                began = wait_until(process, store, is_drafting=True)
                if turn < 0:
                    durations.append(wait_until(process, store, is_drafting=False) - began)
                    continue
                time.sleep(rng.uniform(0, 1.3 * statistics.median(durations)))
                process.kill()
            moments["before the rename" if store.samefile(old) else "after it"] += 1
            with daemon(options.evaps, CONFIG.format(folder)) as served:
                wrong += any(served.ask(key, query) != reply for key, query, reply in _REPLIES)
    expect(moments["before the rename"], f"killed {dict(moments)}")
    expect(not wrong, f"{options.kills} kills: {wrong} stores answered otherwise than before")


if __name__ == "__main__":
    main()
