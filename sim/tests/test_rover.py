"""The rover, its people and its judges, with no evaps."""

import math
import os
import subprocess
import sys
from dataclasses import replace
from random import Random

import numpy as np
import pytest
from mcap.reader import make_reader
from PIL import Image
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from evaps_sim.client import Failure
from evaps_sim.rover import maps
from evaps_sim.rover.jobs import JOBS
from evaps_sim.rover.looks import Catalogue, Look
from evaps_sim.rover.people import HABITS
from evaps_sim.rover.physics import RADIUS, REST, Rover, Twist
from evaps_sim.rover.room import Block, Pose, Room, rectangle, walls
from evaps_sim.rover.sensors import NAMES, Sensors
from evaps_sim.rover.teaching import Teaching, perform

ROS = get_typestore(Stores.ROS2_JAZZY)
BOX = Room(walls(rectangle(-1, -3, 2, 0.5)))


def rover_in(room, seed=0):
    return Rover(room, Pose(0, 0, 0), Random(seed))


def hold(rover, command, ticks):
    for _ in range(ticks):
        rover.tick(command)


def sensed(rover, sensor, topic):
    (message,) = (m for m in Sensors(rover, [sensor], 0).read(0) if m.topic == topic)
    return ROS.deserialize_cdr(message.payload, message.type)


def driven(teaching, trial, meant=None):
    """A rover that a person has driven, who may have meant something else."""
    luck = Random(teaching.seed)
    rover = Rover(trial.room, trial.start, luck)
    for command in perform(meant or trial, teaching.person(rover, luck)):
        rover.tick(command)
    return rover


def test_odometry_follows_the_truth_and_drifts_from_it():
    errors = []
    for seed in range(5):
        rover = rover_in(Room([]), seed)
        origin = rover.odometry
        hold(rover, Twist(0.4, 0.1), 100)
        assert rover.travelled == pytest.approx(4, abs=0.2)
        assert rover.pose.heading == pytest.approx(1, abs=0.2)
        errors.append(math.dist(origin.sees(*rover.odometry[:2]), rover.pose[:2]))
    assert 0.02 < max(errors) < 0.5


def test_a_wall_stops_the_rover_while_its_wheels_spin():
    rover = rover_in(BOX)
    origin = rover.odometry
    hold(rover, Twist(0.3), 50)
    assert not rover.touched
    hold(rover, Twist(0.3), 50)
    assert rover.touched
    assert rover.pose.x == pytest.approx(2 - RADIUS, abs=0.03)
    assert origin.sees(*rover.odometry[:2])[0] > 2.2


def test_the_laser_counts_anticlockwise_and_loses_some_beams():
    scan = sensed(rover_in(BOX), "laser", "/scan")
    for degrees, metres in (0, 1.95), (90, 0.5), (-90, 3), (-175, 1.05):
        beam = round((math.radians(degrees) - scan.angle_min) / scan.angle_increment)
        assert np.median(scan.ranges[beam - 2 : beam + 3]) == pytest.approx(metres, abs=0.04)
    assert 0 < (scan.ranges < scan.range_min).sum() < 20


def test_depth_is_along_the_optical_axis_and_sees_the_floor():
    image = sensed(rover_in(BOX), "depth", "/camera/depth/image_raw")
    metres = image.data.view("<u2").reshape(image.height, image.width) / 1000
    assert np.median(metres[:18, 24]) == pytest.approx(1.9, abs=0.03)
    assert np.median(metres[:18, -1]) == pytest.approx(1.9, abs=0.03)
    assert np.median(metres[:18, 0]) == pytest.approx(0.73, abs=0.03)
    assert np.median(metres[-1]) == pytest.approx(0.59, abs=0.03)


def test_the_camera_shows_a_thing_on_its_side_and_a_taller_one_behind_it():
    red, blue = Look("plain", (1, 0, 0), (0, 0, 0)), Look("plain", (0, 0, 1), (0, 0, 0))
    things = [Block(Pose(1.6, 0.5, 0), 0.4, 0.4, 0.4, look=red)]
    things.append(Block(Pose(3.1, 1.0, 0), 0.4, 0.4, 1.2, look=blue))
    image = sensed(rover_in(Room(things)), "camera", "/camera/color/image_raw")
    pixels = image.data.reshape(image.height, image.width, 3)
    assert (pixels[65, 42] > 40).tolist() == [True, False, False]
    assert (pixels[40, 42] > 40).tolist() == [False, False, True]
    assert (pixels[65, 118] > 40).all()


def test_reporting_shares_no_look_with_tuning_and_only_one_thing_is_the_one_meant():
    def parts(reporting):
        rng, catalogue = Random(0), Catalogue(0, reporting)
        things = {part for _ in range(200) for part in catalogue.other(rng)}
        return things | {catalogue.surface(rng).pattern for _ in range(50)}

    assert not parts(False) & parts(True)
    for seed in range(20):
        room = Teaching("thing", "stick", seed).fresh_trial(0).room
        looks = [block.look for block in room.blocks if block.look]
        assert (len(looks), looks.count(room.catalogue.meant)) == (8, 1)


def test_a_bag_holds_ros_messages_and_their_definitions(tmp_path):
    bag = tmp_path / "drives.mcap"
    command = [sys.executable, "-m", "evaps_sim.rover", "record", "--job", "dock", "--drives", "2"]
    subprocess.run([*command, *(f"--sensor={name}" for name in NAMES), bag], check=True)
    defined, marks, times, topics = get_typestore(Stores.EMPTY), [], [], set()
    with bag.open("rb") as file:
        for schema, channel, message in make_reader(file).iter_messages(log_time_order=False):
            decoded = ROS.deserialize_cdr(message.data, schema.name)
            times.append(message.log_time)
            if channel.topic == "/evaps/teach":
                marks.append(decoded.data)
            if channel.topic not in topics:
                topics.add(channel.topic)
                assert bytes(ROS.serialize_cdr(decoded, schema.name)) == message.data
                defined.register(get_types_from_msg(schema.data.decode(), schema.name))
                assert defined.hash_rihs01(schema.name) == ROS.hash_rihs01(schema.name)
    assert marks == ["begin dock", "end"] * 2
    assert times == sorted(times)
    assert len(topics) == 10


def test_a_drive_depends_only_on_its_teaching_and_number():
    first, again, other = (Teaching("wall", "keys", 3).drive(number) for number in (1, 1, 2))
    assert first.messages == again.messages
    assert first.trial.room != other.trial.room


@pytest.mark.parametrize("job", ["wall", "opening", "open-side", "lap", "follow", "roam", "dock"])
def test_one_room_keeps_the_floor_plan_and_moves_the_start(job):
    first, second = (d.trial for d in Teaching(job, "keys", 0, True, sensors=()).drives(2))
    assert first.room == second.room
    assert first.start != second.start


@pytest.mark.parametrize("job", JOBS)
def test_the_judge_accepts_people_and_refuses_a_rover_that_rests_or_only_goes_ahead(job):
    passed = 0
    for seed, habit in enumerate(HABITS):
        teaching = Teaching(job, habit, seed)
        trial = teaching.fresh_trial(0)
        passed += trial.fault(driven(teaching, trial), ended_itself=True) is None
    assert passed >= len(HABITS) - 1
    for command in REST, Twist(0.4):
        rover = Rover(trial.room, trial.start, Random(0))
        while not trial.must_stop(rover):
            rover.tick(command)
        assert trial.fault(rover, True) and trial.fault(rover, False)


@pytest.mark.parametrize(
    ("job", "mistake", "fault"),
    [
        ("wall", lambda t: replace(t, last_heading=-math.pi / 2), "too far right"),
        ("lap", lambda t: replace(t, corners=t.corners[:3], last_heading=None), "m short"),
        ("sign", lambda t: replace(t, corners=[(x, -y) for x, y in t.corners]), "strayed"),
        ("signal", lambda t: replace(t, room=replace(t.room, change=None)), "before the sign"),
        ("thing", lambda t: replace(t, thing=t.room.blocks[-1]), "from the thing"),
        ("follow", lambda t: replace(t, stopped_after=5), "ended by itself"),
    ],
)
def test_the_judge_names_a_mistake(job, mistake, fault):
    teaching = Teaching(job, "pivot", 0)
    trial = teaching.fresh_trial(0)
    assert fault in trial.fault(driven(teaching, trial, mistake(trial)), ended_itself=True)


def test_a_person_takes_over_past_a_missed_opening_and_finishes_the_job():
    teaching = Teaching("opening", "keys", 0)
    trial = teaching.fresh_trial(0)
    missed = replace(trial, corners=[trial.legs[0].start.ahead(trial.legs[0].length + 1.5)])
    failed = driven(teaching, trial, missed)
    pose = failed.path[trial.time_to_take_over(failed)]
    assert trial.legs[0].remaining(pose) == pytest.approx(-0.5, abs=0.1)
    rover = Rover(trial.room, pose, Random(0))
    for command in perform(trial, teaching.person(rover, Random(0))):
        rover.tick(command)
    assert trial.fault(rover, ended_itself=True) is None


def test_a_map_is_read_bottom_up_however_its_description_was_saved(tmp_path):
    grey = np.full((40, 60), 254, np.uint8)
    grey[:10, :20] = 0
    grey[-4:, -4:] = 205
    Image.fromarray(grey).save(tmp_path / "my map.pgm")
    (tmp_path / "clean.yaml").write_text("image: my map.pgm\nresolution: 0.05\n")
    (tmp_path / "saved.yaml").write_bytes(
        b'\xef\xbb\xbfimage: "my map.pgm" # mine\r\n\r\nresolution: 0.05\r\n'
    )
    grid = maps.load(tmp_path / "clean.yaml")
    assert (grid == maps.load(tmp_path / "saved.yaml")).all()
    free = np.argwhere(~grid)
    (x0, y0), (x1, y1) = free.min(axis=0), free.max(axis=0) + 1
    boxes = maps.room(grid[x0:x1, y0:y1]).blocks[4:]
    assert [(*box.centre[:2], box.length, box.width) for box in boxes] == [
        pytest.approx((0.5, 1.75, 1.0, 0.5)),
        pytest.approx((2.9, 0.1, 0.2, 0.2)),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image: a.pgm", "has no 'resolution'"),
        ("image: a.pgm\nresolution: 0.05", "cannot read the map"),
        ("image: a.pgm\nresolution: 0", "resolution of 0"),
    ],
)
def test_a_broken_map_is_refused_by_name(tmp_path, text, message):
    (tmp_path / "map.yaml").write_text(text)
    with pytest.raises(Failure, match=message):
        maps.load(tmp_path / "map.yaml")


@pytest.mark.parametrize("job", [name for name, job in JOBS.items() if job.on_map])
def test_people_do_a_job_in_rooms_cut_from_real_maps(job):
    passed = 0
    for seed, name in enumerate(maps.TUNING_MAPS + maps.REPORT_MAPS):
        if not maps.test_map(name).exists() and not os.environ.get("EVAPS_NO_SKIP"):
            pytest.skip(f"{name} is missing; name the test data's folder in EVAPS_TEST_DATA")
        teaching = Teaching(job, "pivot", seed)
        trial = teaching.fresh_trial(0, maps.test_map(name))
        passed += trial.fault(driven(teaching, trial), ended_itself=True) is None
    assert passed >= 2
