"""Prints what comes on /cmd_vel and /lamp as JSON, and stands in for a camera and a server."""

import json
import struct
import sys
import threading
import time
from pathlib import Path

import zenoh

from evaps_sim.bus import open_session
from evaps_sim.rover import messages


def _hear(sample: zenoh.Sample) -> None:
    twist = messages.read_twist(sample.payload.to_bytes())
    print(json.dumps({"time": time.time() * 1000, "twist": twist}), flush=True)


def _light(sample: zenoh.Sample) -> None:
    print(json.dumps({"lamp": bool(sample.payload.to_bytes()[4])}), flush=True)


_unanswered = []


def _hang(query: zenoh.Query) -> None:
    _unanswered.append(query)
    print(json.dumps({"requests": len(_unanswered)}), flush=True)


def _show(session: zenoh.Session, jpeg: bytes) -> None:
    header = b"\0\1\0\0" + struct.pack("<III4sI8sI", 0, 0, 1, b"", 5, b"jpeg", len(jpeg))
    while True:
        session.put("photo/compressed", header + jpeg)
        time.sleep(0.2)


def main(endpoint: str, photo: str | None = None) -> None:
    with (
        open_session(connect=[endpoint]) as session,
        session.declare_subscriber("cmd_vel", _hear),
        session.declare_subscriber("lamp", _light),
        session.declare_queryable("hang", _hang),
    ):
        if photo:
            jpeg = Path(photo).read_bytes()
            threading.Thread(target=_show, args=(session, jpeg), daemon=True).start()
        print("ready", flush=True)
        sys.stdin.read()


main(*sys.argv[1:])
