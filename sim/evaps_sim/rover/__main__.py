"""A simulated rover to teach."""

import argparse
import contextlib
import os
import signal
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import zenoh

from ..bus import open_session
from ..client import Failure
from . import sensors, view
from .jobs import JOBS
from .messages import Message
from .people import HABITS
from .playground import Playground
from .teaching import Teaching, write_bag

_ENDPOINT = "tcp/127.0.0.1:7449"


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _record(arguments: argparse.Namespace) -> None:
    teaching = Teaching(
        arguments.job,
        arguments.habit,
        arguments.seed,
        arguments.one_room,
        arguments.map,
        arguments.sensor,
        marks=not arguments.no_marks,
    )

    def recorded() -> Iterator[Message]:
        for number, drive in enumerate(teaching.drives(arguments.drives), 1):
            rover = drive.rover
            fault = drive.trial.fault(rover, ended_itself=True) or "as meant"
            print(f"drive {number}: {rover.seconds:.0f} s, {rover.travelled:.1f} m, {fault}")
            if arguments.pictures:
                picture = arguments.bag.with_name(f"{arguments.bag.stem}-{number}.png")
                view.from_above(rover, drive.trial.sketch).save(picture)
            yield from drive.messages

    write_bag(arguments.bag, recorded())


def _serve(arguments: argparse.Namespace) -> None:
    fitted = arguments.sensor or sensors.NAMES
    playground = Playground(arguments.job, arguments.seed, arguments.map, fitted)
    listen = arguments.listen or ([] if arguments.connect else [_ENDPOINT])
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if arguments.exit_with_stdin:
        threading.Thread(target=_interrupt_when_stdin_ends, daemon=True).start()
    with contextlib.suppress(KeyboardInterrupt), open_session(listen, arguments.connect) as session:
        playground.serve(session, clock=not arguments.no_clock)


def _interrupt_when_stdin_ends() -> None:
    while os.read(sys.stdin.fileno(), 4096):
        pass
    os.kill(os.getpid(), signal.SIGTERM)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m evaps_sim.rover", description=__doc__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    room = argparse.ArgumentParser(add_help=False)
    room.add_argument("--job", choices=JOBS, default="wall")
    room.add_argument("--seed", type=int, default=0)
    room.add_argument("--map", type=Path, metavar="YAML", help="cut rooms from an occupancy map")
    room.add_argument(
        "--sensor",
        action="append",
        choices=sensors.NAMES,
        help="repeatable; by default `record` has the job's sensors, and `serve` all",
    )

    record = commands.add_parser("record", parents=[room], help="record a scripted person's drives")
    record.set_defaults(command=_record)
    record.add_argument("bag", type=Path, help="the MCAP file to write")
    record.add_argument("--drives", type=_positive, default=5)
    record.add_argument("--habit", choices=HABITS, default="stick")
    record.add_argument("--one-room", action="store_true", help="vary only the start")
    record.add_argument("--no-marks", action="store_true", help="part the drives by long rests")
    record.add_argument("--pictures", action="store_true", help="draw each path beside the bag")

    serve = commands.add_parser("serve", parents=[room], help="run the rover in real time")
    serve.set_defaults(command=_serve)
    endpoints: dict[str, Any] = {"action": "append", "default": [], "metavar": "ENDPOINT"}
    serve.add_argument("--listen", **endpoints, help=f"{_ENDPOINT} unless it connects")
    serve.add_argument("--connect", **endpoints)
    serve.add_argument("--no-clock", action="store_true", help="do not publish /clock")
    serve.add_argument("--exit-with-stdin", action="store_true", help="end when stdin closes")
    return parser


def main() -> int:
    arguments = _parser().parse_args()
    try:
        arguments.command(arguments)
    except (Failure, OSError, zenoh.ZError) as failure:
        print(f"error: {failure}", file=sys.stderr)
        return 3
    return 0


if __name__ == "__main__":
    sys.exit(main())
