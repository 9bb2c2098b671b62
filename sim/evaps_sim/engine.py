"""Starting ViZDoom so that nothing of it outlives this process."""

import contextlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import vizdoom as vzd

from . import wad
from .scene import scene

_BUTTONS = [
    vzd.Button.MOVE_FORWARD_BACKWARD_DELTA,
    vzd.Button.MOVE_LEFT_RIGHT_DELTA,
    vzd.Button.TURN_LEFT_RIGHT_DELTA,
    vzd.Button.ATTACK,
]
_VARIABLES = [
    vzd.GameVariable.POSITION_X,
    vzd.GameVariable.POSITION_Y,
    vzd.GameVariable.ANGLE,
    vzd.GameVariable.AMMO2,
    vzd.GameVariable.KILLCOUNT,
]
_SETTINGS = (
    "+movebob 0 +viz_am_center 1 +am_followplayer 0"
    " +am_colorset 0 +am_backcolor 000000 +am_wallcolor ffffff +am_xhaircolor 000000"
)
# Arguments: the engine's folder, its instance, its process. A line on stdin means "all is well".
_REAPER = 'read -r _ || { kill -9 $3; rm -rf "$1" /dev/shm/ViZDoom*"$2"; }'


@contextlib.contextmanager
def running() -> Iterator[tuple[vzd.DoomGame, Path]]:
    """Yields a started engine and the WAD that it reads."""
    folder = Path(tempfile.mkdtemp(prefix="evaps-sim-"))
    with contextlib.ExitStack() as stack:
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        room = folder / "room.wad"
        wad.write(room, scene(0))
        game = _configured(room)
        others = _children()
        # The engine writes into the folder that it starts in.
        with _working_in(folder):
            game.init()
        stack.enter_context(_reaper(folder, game.get_instance_id(), _children() - others))
        stack.callback(game.close)
        yield game, room


def _configured(room: Path) -> vzd.DoomGame:
    game = vzd.DoomGame()
    game.set_doom_game_path(str(Path(vzd.__file__).with_name("freedoom2.wad")))
    game.set_doom_scenario_path(str(room))
    game.set_doom_map(wad.MAP)
    game.set_doom_skill(3)
    game.set_window_visible(False)
    game.set_sound_enabled(False)
    game.set_screen_resolution(vzd.ScreenResolution.RES_160X120)
    game.set_screen_format(vzd.ScreenFormat.RGB24)
    game.set_depth_buffer_enabled(True)
    game.set_labels_buffer_enabled(True)
    game.set_automap_buffer_enabled(True)
    game.set_automap_mode(vzd.AutomapMode.OBJECTS)
    game.set_automap_rotate(False)
    game.set_automap_render_textures(False)
    game.set_automap_render_objects_as_sprites(True)
    game.set_render_hud(False)
    game.set_render_weapon(False)
    game.set_render_crosshair(False)
    game.set_render_decals(False)
    game.set_render_particles(False)
    game.set_render_effects_sprites(False)
    game.set_render_messages(False)
    game.set_render_screen_flashes(False)
    game.set_available_buttons(_BUTTONS)
    game.set_available_game_variables(_VARIABLES)
    game.add_game_args(_SETTINGS)
    return game


@contextlib.contextmanager
def _working_in(folder: Path) -> Iterator[None]:
    before = os.open(".", os.O_RDONLY)
    try:
        os.chdir(folder)
        yield
    finally:
        os.fchdir(before)
        os.close(before)


def _children() -> set[str]:
    found: set[str] = set()
    for listing in Path("/proc/self/task").glob("*/children"):
        with contextlib.suppress(OSError):  # The thread has just ended.
            found.update(listing.read_text().split())
    return found


@contextlib.contextmanager
def _reaper(folder: Path, instance: str, processes: set[str]) -> Iterator[None]:
    """Cleans up if this process is killed outright: the engine would wait for it for ever."""
    with subprocess.Popen(
        ["sh", "-c", _REAPER, "evaps-sim-reaper", str(folder), instance, " ".join(processes)],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as reaper:
        try:
            yield
        finally:
            reaper.communicate(b"\n")
