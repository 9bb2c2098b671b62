"""The CPU that a daemon takes while nothing is sent to it."""

import time

from rig import arguments, best, daemon, expect, shown

_SECONDS = 30


def main() -> None:
    with daemon(arguments(__doc__).parse_args().evaps) as served:
        # After a task, since a runtime's threads may spin once they have had work.
        expect(best(served.ask("synthesize", shown("ATTACK"))), "a task is solved")
        before = served.cpu_seconds()
        time.sleep(_SECONDS)
        share = (served.cpu_seconds() - before) / _SECONDS
        expect(share < 0.01, f"idle, it takes {share:.2%} of a core")


if __name__ == "__main__":
    main()
