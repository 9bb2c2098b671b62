"""The PWAD that holds the room and its actors."""

import struct
from importlib import resources
from pathlib import Path

from .scene import RADII, ROOM_HEIGHT, ROOM_WIDTH, Scene

MAP = "MAP01"
_EDITOR_NUMBERS = {"Player": 1} | {kind: 20000 + n for n, kind in enumerate(RADII)}
_HEADER_SIZE = 12
_MAPINFO = f"""
gameinfo {{ playerclasses = "Robot" }}
map {MAP} "room" {{ sky1 = "BRICK1" music = "" nointermission }}
"""
_CORNERS = [(0, 0), (0, ROOM_HEIGHT), (ROOM_WIDTH, ROOM_HEIGHT), (ROOM_WIDTH, 0)]
_ROOM = (
    'namespace="zdoom";'
    + "".join(f"vertex{{x={x}.0;y={y}.0;}}" for x, y in _CORNERS)
    + "".join(f"linedef{{v1={n};v2={(n + 1) % 4};sidefront={n};blocking=true;}}" for n in range(4))
    + 'sidedef{sector=0;texturemiddle="BRICK9";}' * 4
    + 'sector{heightceiling=128;texturefloor="FLOOR0_1";textureceiling="CEIL3_5";lightlevel=210;}'
)
_THING = "thing{{x={}.0;y={}.0;angle={};type={};skill3=true;single=true;}}"
# Far more than any scene needs, and more than the engine's read buffer, which would otherwise
# keep serving the old scene.
_MAP_SIZE = 9_000


def write(path: Path, scene: Scene) -> None:
    lumps = [
        (MAP, b""),
        ("TEXTMAP", _text_map(scene)),
        ("ENDMAP", b""),
        ("MAPINFO", _MAPINFO.encode()),
        ("DECORATE", resources.files(__package__).joinpath("actors.decorate").read_bytes()),
    ]
    body = directory = b""
    for name, data in lumps:
        directory += struct.pack("<II8s", _HEADER_SIZE + len(body), len(data), name.encode())
        body += data
    header = struct.pack("<4sII", b"PWAD", len(lumps), _HEADER_SIZE + len(body))
    path.write_bytes(header + body + directory)


def replace_scene(path: Path, scene: Scene) -> None:
    """Overwrites the map in place, which a running engine sees at its next map load."""
    with path.open("r+b", buffering=0) as file:
        file.seek(_HEADER_SIZE)
        file.write(_text_map(scene))


def _text_map(scene: Scene) -> bytes:
    things = "".join(
        _THING.format(thing.x, thing.y, thing.angle, _EDITOR_NUMBERS[thing.kind])
        for thing in (scene.player, *scene.things)
    )
    return (_ROOM + things).ljust(_MAP_SIZE).encode()
