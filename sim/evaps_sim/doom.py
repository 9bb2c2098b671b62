"""The room as a world: actions in, observations out."""

from collections.abc import Collection
from pathlib import Path
from typing import TypeVar

import vizdoom as vzd

from . import pictures, wad
from .scene import RADII, scene
from .simulator import Drawing, Observation

# With the player's speed in actors.decorate, this much input moves 40 map units.
_STRIDE = 16.0
# 8.8 degrees as a whole number of the engine's steps, so that left undoes right.
_TURN = 1602 * 360 / 65536
# Forward, rightward, clockwise, trigger.
ACTIONS = {
    "MOVE_FORWARD": [_STRIDE, 0.0, 0.0, 0.0],
    "MOVE_BACKWARD": [-_STRIDE, 0.0, 0.0, 0.0],
    "MOVE_LEFT": [0.0, -_STRIDE, 0.0, 0.0],
    "MOVE_RIGHT": [0.0, _STRIDE, 0.0, 0.0],
    "TURN_LEFT": [0.0, 0.0, -_TURN, 0.0],
    "TURN_RIGHT": [0.0, 0.0, _TURN, 0.0],
    "ATTACK": [0.0, 0.0, 0.0, 1.0],
}
PERCEPTS = [f"{relation} {kind}" for kind in RADII for relation in ("ISTHERE", "INTARGET")]

_KINDS = {f"Still{kind}": kind for kind in RADII}
_CENTRE_ROW, _CENTRE_COLUMN = 60, 80
_Output = TypeVar("_Output")


class Doom:
    """One engine, with one episode at a time."""

    def __init__(self, game: vzd.DoomGame, room: Path) -> None:
        self._game = game
        self._room = room
        self._seed: int | None = None
        self._start = (0, 0, 0)
        self._draws_map = True

    def reset(self, seed: int, wanted: Collection[str] = ()) -> Observation:
        if seed != self._seed:
            layout = scene(seed)
            wad.replace_scene(self._room, layout)
            self._seed = seed
            self._start = (layout.player.x, layout.player.y, layout.player.angle)
        self._draw_map("map" in wanted)
        self._game.new_episode()
        seen = self._observe(wanted)
        if (seen.state["x"], seen.state["y"], seen.state["angle"]) != self._start:
            raise RuntimeError(f"it did not load the scene from {self._room}")
        return seen

    def step(self, action: str, wanted: Collection[str] = ()) -> Observation:
        self._draw_map("map" in wanted)
        self._game.set_action(ACTIONS[action])
        self._game.advance_action()
        return self._observe(wanted)

    def step_undrawn(self, action: str) -> None:
        self._game.set_action(ACTIONS[action])
        self._game.advance_action(1, False)

    def _draw_map(self, draw: bool) -> None:
        if draw != self._draws_map:
            self._game.send_game_command(f"viz_automap {int(draw)}")
            self._draws_map = draw

    def _observe(self, wanted: Collection[str]) -> Observation:
        frame = self._game.get_state()
        x, y, angle, ammo, kills = _on(frame.game_variables).tolist()
        drawn: dict[str, Drawing] = {}
        if "camera" in wanted:
            drawn["camera"] = pictures.camera(frame.screen_buffer)
        if "depth" in wanted:
            drawn["depth"] = pictures.depth(_on(frame.depth_buffer))
        if "map" in wanted:
            drawn["map"] = pictures.automap(_on(frame.automap_buffer), x, y, angle)
        state = {
            "x": round(x, 2),
            "y": round(y, 2),
            "angle": round(angle, 2) % 360,
            "ammo": int(ammo),
            "kills": int(kills),
        }
        return Observation(_percepts(frame), state, drawn)


def _percepts(frame: vzd.GameState) -> list[str]:
    # Labels include sprites that others hide entirely, so the pixels decide.
    labels = _on(frame.labels_buffer)
    pixels = labels.tobytes()
    column = pixels[_CENTRE_COLUMN :: labels.shape[1]]
    holding = set()
    for label in _on(frame.labels):
        value, kind = label.value, _KINDS.get(label.object_name)
        if kind is None or value not in pixels:
            continue
        holding.add(f"ISTHERE {kind}")
        # Ammunition lies on the floor, below the centre of the view.
        if value in column if kind == "MyAmmo" else value == column[_CENTRE_ROW]:
            holding.add(f"INTARGET {kind}")
    return [percept for percept in PERCEPTS if percept in holding]


def _on(output: _Output | None) -> _Output:
    if output is None:
        raise RuntimeError("one of its outputs is switched off")
    return output
