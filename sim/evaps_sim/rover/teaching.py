"""People demonstrate jobs, and the rover's topics are recorded."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from random import Random

from mcap.writer import Writer

from ..client import Failure
from . import messages
from .jobs import JOBS, Draw
from .looks import Catalogue
from .messages import SECOND, Message
from .people import HABITS, Commands, Person
from .physics import REST, TICK, Rover
from .sensors import Sensors
from .trials import Trial

TICK_NANOSECONDS = round(TICK * SECOND)
EPOCH = 1_700_000_000 * SECOND
FIRST_REPORT_SEED = 1000
"""From this seed on, things, walls and floors have the looks that are kept for reporting."""
_COMMAND_DELAY = SECOND // 50
_LONG_REST = 8.0


def lay_out(name: str, draw: Draw, on_map: Path | None) -> Trial:
    job = JOBS[name]
    decor = draw.room.getrandbits(32)
    if on_map is None:
        trial = job.generated(draw)
    elif job.on_map:
        trial = job.on_map(draw, on_map)
    else:
        suited = ", ".join(name for name, job in JOBS.items() if job.on_map)
        raise Failure(f"the job {name} needs a generated room; maps suit {suited}")
    return replace(trial, room=replace(trial.room, catalogue=draw.catalogue, decor=decor))


def perform(trial: Trial, person: Person) -> Commands:
    """A person's commands for what remains of a trial."""
    rover = person.rover
    for command in trial.intent(person):
        # Nobody ends a demonstration in the middle of a turn.
        far_enough = trial.endless and rover.travelled >= trial.metres
        if trial.must_stop(rover) and not (far_enough and abs(command.angular) > 0.3):
            break
        yield command
    yield from person.let_go()


@dataclass(frozen=True)
class Drive:
    trial: Trial
    rover: Rover
    messages: list[Message]


@dataclass(frozen=True)
class Teaching:
    """One person shows one job. Each drive depends only on these fields and its own number."""

    job: str
    habit: str
    seed: int
    one_room: bool = False
    on_map: Path | None = None
    sensors: Collection[str] | None = None
    """The job's own by default."""
    marks: bool = True
    """Without marks, a long rest parts the drives."""
    at_length: bool = False
    """Shows an endless job for as long as a run has to keep it up."""

    @property
    def fitted(self) -> Collection[str]:
        return JOBS[self.job].sensors if self.sensors is None else self.sensors

    @property
    def catalogue(self) -> Catalogue:
        return Catalogue(self.seed, reporting=self.seed >= FIRST_REPORT_SEED)

    def fresh_trial(self, number: int, on_map: Path | None = None) -> Trial:
        """A room that no drive has shown, to run the learned skill in."""
        rng = Random(f"run {self.job} {self.seed} {number}")
        draw = Draw(rng, rng, self.seed + number, teaching=False, catalogue=self.catalogue)
        return lay_out(self.job, draw, on_map)

    def person(self, rover: Rover, luck: Random) -> Person:
        return HABITS[self.habit](rover, Random(f"person {self.job} {self.seed}"), luck)

    def drives(self, how_many: int) -> Iterator[Drive]:
        now = EPOCH
        for number in range(how_many):
            drive = self.drive(number, now)
            now = drive.messages[-1].nanoseconds // SECOND * SECOND + SECOND
            yield drive

    def drive(self, number: int, now: int = EPOCH) -> Drive:
        """A drive that touches something is driven again. Any other mistake stays."""
        attempts = (self._attempt(number, attempt, now) for attempt in count())
        return next(drive for drive in attempts if not drive.rover.touched)

    def _attempt(self, number: int, attempt: int, now: int) -> Drive:
        name = f"{self.job} {self.habit} {self.seed}"
        luck = Random(f"drive {name} {number} {attempt}")
        room = Random(f"room {name} {0 if self.one_room else number}")
        draw = Draw(room, luck, self.seed + number, not self.at_length, self.catalogue)
        trial = lay_out(self.job, draw, self.on_map)
        rover = Rover(trial.room, trial.start, luck)
        sensors = Sensors(rover, self.fitted, luck.getrandbits(32))
        person = self.person(rover, luck)

        def commands() -> Commands:
            if not self.marks:
                yield from [REST] * round(_LONG_REST / 2 / TICK)
            yield from person.set_off()
            yield from perform(trial, person)
            if not self.marks:
                yield from [REST] * round(_LONG_REST / 2 / TICK)

        sent = sensors.calibration(now)
        if self.marks:
            sent.append(messages.teach(now, f"begin {self.job}"))
        previous = REST
        for command in commands():
            now += TICK_NANOSECONDS
            sent += sensors.read(now)
            if person.repeats_rest or command != REST or previous != REST:
                sent.append(messages.twist(now + _COMMAND_DELAY, command))
            rover.tick(command)
            previous = command
        if self.marks:
            sent.append(messages.teach(now + 2 * _COMMAND_DELAY, "end"))
        return Drive(trial, rover, sent)


def write_bag(path: Path, sent: Iterable[Message]) -> None:
    """Writes an MCAP file as rosbag2 would. It appears only once it is whole."""
    partial = path.with_name(path.name + ".partial")
    with partial.open("wb") as file:
        writer = Writer(file)
        writer.start(profile="ros2")
        channels: dict[str, int] = {}
        for topic, type_name, now, payload in sent:
            if topic not in channels:
                text = messages.definition(type_name).encode()
                schema = writer.register_schema(type_name, "ros2msg", text)
                channels[topic] = writer.register_channel(topic, "cdr", schema)
            writer.add_message(channels[topic], now, payload, now)
        writer.finish()  # type: ignore[no-untyped-call]
    partial.replace(path)
