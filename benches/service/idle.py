"""The CPU that a daemon takes while nothing is sent to it."""

import time
from pathlib import Path

from rig import arguments, best, daemon, expect, shown

_SECONDS = 30


def cpu_seconds(pid: int) -> float:
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


def main() -> None:
    with daemon(arguments(__doc__).parse_args().evaps) as served:
        # After a task, since a runtime's threads may spin once they have had work.
        expect(best(served.ask("synthesize", shown("ATTACK"))), "a task is solved")
        before = cpu_seconds(served.process.pid)
        time.sleep(_SECONDS)
        share = (cpu_seconds(served.process.pid) - before) / _SECONDS
        expect(share < 0.01, f"idle, it takes {share:.2%} of a core")


if __name__ == "__main__":
    main()
