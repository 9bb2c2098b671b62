"""A differential-drive rover in MuJoCo."""

import math
from random import Random
from typing import NamedTuple

import mujoco
import numpy as np
from numpy.typing import NDArray

from .room import Block, Pose, Room, Walker, wrapped

TICK = 0.1
"""Seconds between sensor readings, and between commands."""
RADIUS = 0.17

_STEPS_PER_TICK = 5
_WHEEL_RADIUS = 0.05
_TRACK = 0.28
_TOP_SPEED, _TOP_TURN_RATE = 1.0, 3.0
_ACCELERATION, _TURN_ACCELERATION = 1.5, 6.0
_ENCODER_NOISE = 0.01
_GRIP, _SLICK_GRIP = 0.9, 0.02
_SLICK_PATCHES_PER_TICK = 0.01
_WALKING_SPEED = 0.9
_KEPT_WAITING_WITHIN = 1.3
# Rays meet the geoms of group 0, and pass through the rover's own.
_SCENERY = np.array([1, 0, 0, 0, 0, 0], np.uint8)


class Twist(NamedTuple):
    linear: float = 0.0
    angular: float = 0.0


REST = Twist()


class _Crossing:
    """A walker's progress."""

    def __init__(self, walker: Walker) -> None:
        self.walker = walker
        self.y = walker.from_y
        self._in_lane_at: float | None = None
        self._stayed = 0.0

    def advance(self, rover: Pose, resting: bool) -> None:
        walker = self.walker
        gap = walker.x - rover.x
        if self._in_lane_at is None:
            if gap > walker.steps_in_at:
                return
            self._in_lane_at = rover.y + gap * math.sin(rover.heading)
        if self.y == self._in_lane_at and (resting or gap < _KEPT_WAITING_WITHIN):
            self._stayed += TICK
        goal = self._in_lane_at if self._stayed < walker.stays else walker.to_y
        self.y = _towards(self.y, goal, _WALKING_SPEED * TICK)


def _towards(value: float, goal: float, step: float) -> float:
    return goal if abs(goal - value) <= step else value + math.copysign(step, goal - value)


def _geom(block: Block) -> str:
    x, y, heading = block.centre
    shape = (
        f'type="cylinder" size="{block.length / 2} {block.height / 2}"'
        if block.round
        else f'type="box" size="{block.length / 2} {block.width / 2} {block.height / 2}"'
    )
    return f'<geom {shape} pos="{x} {y} {block.height / 2}" euler="0 0 {heading}"/>'


def _model(room: Room, start: Pose, rng: Random) -> str:
    # No real wheel or axle has its nominal size, so the rover veers and its odometry drifts.
    track = _TRACK * rng.gauss(1, 0.008)
    tyre = _WHEEL_RADIUS * rng.gauss(1, 0.01)
    wheels = "".join(
        f"""<body pos="0 {side * track / 2} 0">
          <joint name="{name}" axis="0 1 0" armature="0.01"/>
          <geom name="{name}" class="rolling" size="{tyre * rng.gauss(1, 0.001)}" mass="0.2"
                condim="3" friction="{_GRIP}"/>
        </body>"""
        for name, side in (("left", 1), ("right", -1))
    )
    leg = 'type="cylinder" size="0.07 0.45"'
    walkers = "".join(
        f"""<body mocap="true" pos="{walker.x} {walker.from_y} 0">
          <geom {leg} pos="0 0.1 0.45"/><geom {leg} pos="0 -0.1 0.45"/>
          <geom type="cylinder" size="0.2 0.4" pos="0 0 1.3"/>
        </body>"""
        for walker in room.walkers
    )
    return f"""<mujoco>
      <compiler angle="radian"/>
      <size memory="1M"/>
      <option timestep="{TICK / _STEPS_PER_TICK}" integrator="implicitfast" tolerance="1e-6">
        <flag island="disable" sensor="disable"/>
      </option>
      <default>
        <geom contype="0" conaffinity="2" condim="1" solref="0.04 1"/>
        <default class="rolling">
          <geom contype="1" conaffinity="0" group="1" priority="1"/>
        </default>
      </default>
      <worldbody>
        <geom type="plane" size="0 0 1" conaffinity="1"/>
        {"".join(map(_geom, room.blocks))}
        <body pos="{start.x} {start.y} {tyre}" euler="0 0 {start.heading}">
          <joint type="free"/>
          <inertial pos="-0.03 0 -0.02" mass="4" diaginertia="0.04 0.04 0.06"/>
          <geom name="shell" size="{RADIUS}" pos="0 0 0.05" contype="2" conaffinity="0" group="1"/>
          <geom class="rolling" size="0.02" pos="-0.14 0 {0.02 - tyre}"/>
          {wheels}
        </body>
        {walkers}
      </worldbody>
      <actuator><velocity joint="left" kv="3"/><velocity joint="right" kv="3"/></actuator>
    </mujoco>"""


class Rover:
    """The truth about a rover in a room, and what its wheel encoders make of it."""

    def __init__(self, room: Room, start: Pose, rng: Random) -> None:
        self.room = room
        self.pose = start
        """Its heading is not wrapped, so it counts whole turns."""
        self.path = [start]
        self.travelled = 0.0
        self.velocity = REST
        self.touched = False
        self.closest_to_walker = math.inf
        """The least distance at which someone stood in the rover's lane."""
        self.odometry = Pose(rng.uniform(-5, 5), rng.uniform(-5, 5), rng.uniform(-3, 3))
        self.measured_velocity = REST
        self._rng = rng
        self._model = mujoco.MjModel.from_xml_string(_model(room, start, rng))
        self._data = mujoco.MjData(self._model)
        self._shell = self._model.geom("shell").id
        self._grips = [self._model.geom(name).friction for name in ("left", "right")]
        self._slick_ticks = 0
        self._setpoint = REST
        self._wheel_angles = (0.0, 0.0)
        self._crossings = [_Crossing(walker) for walker in room.walkers]
        mujoco.mj_forward(self._model, self._data)

    @property
    def seconds(self) -> float:
        return (len(self.path) - 1) * TICK

    @property
    def walkers(self) -> list[tuple[float, float]]:
        return [(crossing.walker.x, crossing.y) for crossing in self._crossings]

    def place(self, pose: Pose, rng: Random) -> None:
        """Stands the rover at rest. What it does next depends on nothing before but `rng`."""
        mujoco.mj_resetData(self._model, self._data)
        self._data.qpos[:2] = pose.x, pose.y
        self._data.qpos[3:7] = math.cos(pose.heading / 2), 0, 0, math.sin(pose.heading / 2)
        mujoco.mj_kinematics(self._model, self._data)
        for grip in self._grips:
            grip[0] = _GRIP
        self.pose, self.path, self._rng = pose, [pose], rng
        self._setpoint, self._slick_ticks, self._wheel_angles = REST, 0, (0.0, 0.0)

    def tick(self, command: Twist) -> None:
        self._drive_wheels(command)
        self._vary_grip()
        self._move_walkers()
        mujoco.mj_step(self._model, self._data, _STEPS_PER_TICK)
        x, y, _, qw, _, _, qz, left, right = self._data.qpos.tolist()
        turned = wrapped(2 * math.atan2(qz, qw) - self.pose.heading)
        moved, _ = self.pose.sees(x, y)
        self.pose = Pose(x, y, self.pose.heading + turned)
        self.path.append(self.pose)
        self.travelled += abs(moved)
        self.velocity = Twist(moved / TICK, turned / TICK)
        self.touched |= self._shell in self._data.contact.geom.ravel().tolist()
        self._count_wheel_turns(left, right)

    def cast(
        self, origin: tuple[float, float, float], rays: NDArray[np.float64], reach: float
    ) -> tuple[NDArray[np.float64], NDArray[np.int32]]:
        """Casts rays that are given in the rover's frame, one to a row.

        Returns how many of its own lengths each one went, and what it met: 0 for the floor,
        then the room's blocks from 1, then the walkers. A ray that met nothing has inf and -1.
        """
        cos, sin = math.cos(self.pose.heading), math.sin(self.pose.heading)
        turned = rays @ np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
        start = np.array([*self.pose.ahead(origin[0], origin[1]), origin[2]])
        count = len(rays)
        lengths, geoms = np.empty(count), np.empty(count, np.int32)
        mujoco.mj_multiRay(
            self._model, self._data, start, turned.ravel(), _SCENERY, True, -1,
            geoms, lengths, None, count, reach,
        )  # fmt: skip
        lengths[geoms < 0] = np.inf
        return lengths, geoms

    def _drive_wheels(self, command: Twist) -> None:
        linear = max(-_TOP_SPEED, min(_TOP_SPEED, command.linear))
        angular = max(-_TOP_TURN_RATE, min(_TOP_TURN_RATE, command.angular))
        linear = _towards(self._setpoint.linear, linear, _ACCELERATION * TICK)
        angular = _towards(self._setpoint.angular, angular, _TURN_ACCELERATION * TICK)
        self._setpoint = Twist(linear, angular)
        rim = angular * _TRACK / 2
        self._data.ctrl[:] = (linear - rim) / _WHEEL_RADIUS, (linear + rim) / _WHEEL_RADIUS

    def _vary_grip(self) -> None:
        """Now and then a wheel meets a slick patch, where it spins or skids."""
        if self._slick_ticks:
            self._slick_ticks -= 1
            if not self._slick_ticks:
                for grip in self._grips:
                    grip[0] = _GRIP
        elif self._setpoint != REST and self._rng.random() < _SLICK_PATCHES_PER_TICK:
            self._slick_ticks = self._rng.randint(1, 2)
            self._rng.choice(self._grips)[0] = _SLICK_GRIP

    def _move_walkers(self) -> None:
        for index, crossing in enumerate(self._crossings):
            crossing.advance(self.pose, abs(self.velocity.linear) < 0.02)
            self._data.mocap_pos[index, 1] = crossing.y
            forward, left = self.pose.sees(crossing.walker.x, crossing.y)
            if forward > 0 and abs(left) < 2 * RADIUS:
                self.closest_to_walker = min(self.closest_to_walker, forward)

    def _count_wheel_turns(self, left: float, right: float) -> None:
        rolled_left, rolled_right = (
            (now - before) * _WHEEL_RADIUS * self._rng.gauss(1, _ENCODER_NOISE)
            for now, before in zip((left, right), self._wheel_angles, strict=True)
        )
        self._wheel_angles = left, right
        moved, turned = (rolled_left + rolled_right) / 2, (rolled_right - rolled_left) / _TRACK
        x, y, heading = self.odometry
        self.odometry = Pose(*Pose(x, y, heading + turned / 2).ahead(moved), heading + turned)
        self.measured_velocity = Twist(moved / TICK, turned / TICK)
