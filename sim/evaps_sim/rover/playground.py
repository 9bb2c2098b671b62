"""A rover that stays up in real time, for anyone to drive and teach."""

import io
import json
from collections.abc import Collection
from pathlib import Path
from random import Random

import zenoh

from ..client import Failure, Json
from . import messages, view
from .jobs import JOBS, Draw
from .link import Link, real_time
from .looks import Catalogue
from .people import Commands, Stick
from .physics import Rover
from .sensors import Sensors
from .teaching import EPOCH, TICK_NANOSECONDS, lay_out, perform

_TICKS_PER_VIEW = 2
_TICKS_PER_CALIBRATION = 10


class Playground:
    """Serves the keys under `playground/`, which docs/rover.md lists."""

    def __init__(self, job: str, seed: int, on_map: Path | None, fitted: Collection[str]) -> None:
        self._rng = Random(seed)
        self._on_map, self._fitted = on_map, fitted
        self._rooms, self._catalogue = 0, Catalogue(seed)
        self._enter(job, self._rng.getrandbits(32))

    def _enter(self, job: str, room_seed: int) -> None:
        draw = Draw(Random(room_seed), self._rng, self._rooms, False, self._catalogue)
        self._trial = lay_out(job, draw, self._on_map)
        self._job, self._room_seed = job, room_seed
        self._rooms += 1
        self._rover = Rover(self._trial.room, self._trial.start, self._rng)
        self._sensors = Sensors(self._rover, self._fitted, self._rng.getrandbits(32))
        self._shown: Commands | None = None

    def serve(self, session: zenoh.Session, clock: bool) -> None:
        queries = session.declare_queryable("playground/*")
        pictures = session.declare_publisher("playground/room")
        with Link(session) as link:
            print("ready", flush=True)
            for tick in real_time():
                now = EPOCH + tick * TICK_NANOSECONDS
                while (query := queries.try_recv()) is not None:
                    with query:
                        query.reply(query.key_expr, self._answer(query))
                if tick % _TICKS_PER_CALIBRATION == 0:
                    link.send(self._sensors.calibration(now))
                link.send(self._sensors.read(now, clock))
                watched = pictures.matching_status.matching  # type: ignore[attr-defined]
                if watched and tick % _TICKS_PER_VIEW == 0:
                    pictures.put(self._picture())
                if self._shown and (command := next(self._shown, None)):
                    link.send([messages.twist(now, command)])
                else:
                    self._shown = None
                self._rover.tick(link.standing_command())

    def _picture(self) -> bytes:
        jpeg = io.BytesIO()
        view.from_above(self._rover).save(jpeg, "JPEG", quality=85)
        return jpeg.getvalue()

    def _answer(self, query: zenoh.Query) -> bytes | str:
        name = str(query.key_expr).removeprefix("playground/")
        try:
            if name == "room":
                return self._picture()
            if name == "new-room":
                self._new_room(json.loads((query.payload and query.payload.to_bytes()) or "{}"))
            elif name == "show":
                self._shown = perform(self._trial, Stick(self._rover, self._rng, self._rng))
            elif name == "halt":
                self._shown = None
            elif name != "state":
                raise Failure(f"no key {name}; ask room, state, new-room, show or halt")
        except (Failure, ValueError) as error:
            return json.dumps({"error": {"message": str(error)}})
        return json.dumps(self._state())

    def _new_room(self, request: object) -> None:
        if not isinstance(request, dict) or request.get("job", self._job) not in list(JOBS):
            raise Failure(f'send {{"job": NAME}}, with one of {", ".join(JOBS)}')
        seed = self._room_seed if request.get("same") else self._rng.getrandbits(32)
        self._enter(request.get("job", self._job), seed)

    def _state(self) -> Json:
        rover = self._rover
        suited = (name for name, job in JOBS.items() if set(job.sensors) <= set(self._fitted))
        return {
            "job": self._job,
            "jobs": [{"name": name, "meaning": JOBS[name].meaning} for name in suited],
            "pose": rover.pose._asdict(),
            "plan": view.plan(rover),
            "travelled": rover.travelled,
            "touched": rover.touched,
            "showing": self._shown is not None,
            "fault": self._trial.fault(rover, ended_itself=not self._trial.endless),
        }
