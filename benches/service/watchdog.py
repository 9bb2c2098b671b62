"""Times the pings of a 2 s watchdog through 10 s of idling and 10 s of synthesis in ViZDoom."""

import itertools
import socket
import tempfile
import threading
import time
from pathlib import Path

from rig import arguments, daemon, expect, session_of

from evaps_sim.client import WORLD, ask, free_endpoint, started_world

_WATCHDOG_S, _PHASE_S = 2, 10


def listen(systemd: socket.socket, pings: list[float]) -> None:
    while True:
        if b"WATCHDOG=1" in systemd.recv(4096):
            pings.append(time.monotonic())


def main() -> None:
    options, endpoint = arguments(__doc__).parse_args(), free_endpoint()
    pings: list[float] = []
    with tempfile.TemporaryDirectory() as folder, started_world(endpoint):
        with session_of("client", connect=[endpoint]) as world:
            reset = ask(world, f"{WORLD}/reset", {"scene": {"seed": 1}}) or {}
        start = {"percepts": reset["percepts"], "state": reset["state"]}
        unreachable = {"scene": {"seed": 1}, "start": start, "goal": {"state": {"x": 1e6}}}

        address, systemd = Path(folder, "notify"), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        systemd.bind(str(address))
        threading.Thread(target=listen, args=(systemd, pings), daemon=True).start()
        prefix = ["env", f"NOTIFY_SOCKET={address}", f"WATCHDOG_USEC={_WATCHDOG_S * 10**6}"]
        prefix += ["sh", "-c", 'WATCHDOG_PID=$$ exec "$@"', "sh"]
        config = f"world = '{WORLD}'\nzenoh.connect = ['{endpoint}']"
        with daemon(options.evaps, config, prefix) as served:
            time.sleep(_PHASE_S)
            for engine in ("full", "prior"):
                task = {"examples": [unreachable], "engine": engine, "budget": 10**6}
                began = time.monotonic()
                result = served.ask("synthesize", task | {"deadline_ms": _PHASE_S * 1000})
                print(f"{engine}: {result.get('stop', result)}, {time.monotonic() - began:.1f} s")
            expect(result.get("stop") == "deadline", "the synthesis ran to its deadline")
            times = [*pings, time.monotonic()]
    gap = max(later - earlier for earlier, later in itertools.pairwise(times))
    expect(gap < _WATCHDOG_S, f"the longest gap between {len(pings)} pings was {gap:.2f} s")


if __name__ == "__main__":
    main()
