"""Serves ViZDoom or the rover as a world until it is told to stop."""

import argparse
import contextlib
import os
import queue
import signal
import sys
import threading
from collections.abc import Iterator

import zenoh

from . import engine
from .bus import open_session
from .doom import Doom
from .recall import Recall
from .server import serving
from .simulator import Simulator

_FAILED = 3


def _key(text: str) -> str:
    with contextlib.suppress(zenoh.ZError):
        if "*" not in text:
            return str(zenoh.KeyExpr(text))
    raise argparse.ArgumentTypeError(f"{text!r} is not a key such as worlds/doom")


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m evaps_sim", description=__doc__)
    parser.add_argument("--simulator", choices=["doom", "rover"], default="doom")
    parser.add_argument("--key", type=_key, help="default: worlds/doom or worlds/rover")
    for flag in ("--listen", "--connect"):
        parser.add_argument(
            flag,
            action="append",
            default=[],
            metavar="ENDPOINT",
            help="such as tcp/127.0.0.1:7448; may be repeated",
        )
    parser.add_argument(
        "--exit-with-stdin",
        action="store_true",
        help="stop when standard input closes, as a pipe does when its writer dies",
    )
    arguments = parser.parse_args()
    if not arguments.listen and not arguments.connect:
        parser.error("give --listen or --connect, such as --listen tcp/127.0.0.1:7448")
    arguments.key = arguments.key or f"worlds/{arguments.simulator}"
    return arguments


@contextlib.contextmanager
def _running(name: str) -> Iterator[Simulator]:
    if name == "rover":
        # MuJoCo is slow to load, and ViZDoom's users do without it.
        from .rover.world import Rooms

        yield Rooms()
    else:
        with engine.running() as (game, room):
            yield Recall(Doom(game, room))


def main() -> int:
    arguments = _arguments()
    # Holds the reason to stop: a failure's message, or None. Safe to fill from a signal handler.
    stop: queue.SimpleQueue[str | None] = queue.SimpleQueue()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: stop.put(None))

    def watch_stdin() -> None:
        with contextlib.suppress(OSError):
            while os.read(0, 4096):
                pass
        stop.put(None)

    if arguments.exit_with_stdin:
        threading.Thread(target=watch_stdin, daemon=True).start()

    failure = None
    try:
        with (
            open_session(arguments.listen, arguments.connect) as session,
            _running(arguments.simulator) as simulator,
            serving(session, arguments.key, simulator, stop.put),
        ):
            print("ready", arguments.key, *arguments.listen, flush=True)
            while True:
                # A signal that lands on another thread does not interrupt the wait.
                with contextlib.suppress(queue.Empty):
                    failure = stop.get(timeout=0.5)
                    break
    except zenoh.ZError as error:
        failure = f"cannot use {', '.join(arguments.listen + arguments.connect)}: {error}"
    if failure:
        print(f"error: {failure}", file=sys.stderr)
    return _FAILED if failure else 0


if __name__ == "__main__":
    sys.exit(main())
