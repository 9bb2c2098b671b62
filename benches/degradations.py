"""Labelled photographs, and what a robot's camera does to them."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import cv2
import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[Any]
Box = tuple[int, int, int, int]


class Scene(NamedTuple):
    pixels: Pixels
    faces: list[Box]


def read(path: Path) -> Pixels:
    return np.asarray(cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR_RGB))


def labelled_photos(folder: Path) -> list[Scene]:
    """dlib's examples/faces."""

    def box(label: ElementTree.Element) -> Box:
        x, y, width, height = (int(label.attrib[k]) for k in ("left", "top", "width", "height"))
        return x, y, width, height

    return [
        Scene(read(folder / image.attrib["file"]), [box(label) for label in image.iter("box")])
        for name in ("training.xml", "testing.xml")
        for image in ElementTree.parse(folder / name).iter("image")
    ]


def masked_people(folder: Path, tuning: bool) -> list[Scene]:
    """The Face Mask Detection set. The defaults were tuned on its even pictures alone."""
    labels = json.loads((folder / "labels.json").read_text())
    names = sorted(labels)[0 if tuning else 1 :: 2]
    return [Scene(read(folder / name), [tuple(box) for box in labels[name]]) for name in names]


def dark(photo: Scene, gain: float, lamp: bool = False) -> list[Scene]:
    noise = np.random.default_rng(len(photo.faces)).normal(0, 3, photo.pixels.shape)
    pixels = np.rint(photo.pixels * gain + noise).clip(0, 255).astype(np.uint8)
    if lamp:
        pixels = np.pad(pixels, ((0, 100), (0, 0), (0, 0)), constant_values=250)
    return [Scene(pixels, photo.faces)]


def spotlit(photo: Scene) -> list[Scene]:
    """As under a headlamp or an infrared emitter."""
    (scene,) = dark(photo, 0.03)
    for x, y, width, height in photo.faces:
        rows = slice(max(y - height // 2, 0), y + height * 3 // 2)
        columns = slice(max(x - width // 2, 0), x + width * 3 // 2)
        scene.pixels[rows, columns] = photo.pixels[rows, columns]
    return [scene]


def grey(photo: Scene) -> list[Scene]:
    luma = cv2.cvtColor(photo.pixels, cv2.COLOR_RGB2GRAY)
    return [Scene(np.dstack([luma] * 3), photo.faces)]


def blurred(photo: Scene, across: int = 1, down: int = 1) -> list[Scene]:
    return [Scene(cv2.blur(photo.pixels, (across, down)), photo.faces)]


def smeared(photo: Scene) -> list[Scene]:
    return [Scene(cv2.filter2D(photo.pixels, -1, np.eye(8) / 8), photo.faces)]


def jpeg(photo: Scene, quality: int) -> list[Scene]:
    _, file = cv2.imencode(".jpg", photo.pixels[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, quality])
    return [Scene(np.asarray(cv2.imdecode(file, cv2.IMREAD_COLOR_RGB)), photo.faces)]


def resized(photo: Scene, face_width: int, size: tuple[int, int]) -> list[Scene]:
    """A picture for each face, with that face in the middle at the given width."""
    scenes = []
    for x, y, width, height in photo.faces:
        scale = face_width / width
        tall = round(height * scale)
        left, top = (size[0] - face_width) // 2, (size[1] - tall) // 2
        # Sampling without this blur would alias.
        source = photo.pixels if scale >= 1 else cv2.GaussianBlur(photo.pixels, (0, 0), 0.4 / scale)
        matrix = np.array([[scale, 0, left - x * scale], [0, scale, top - y * scale]])
        pixels = cv2.warpAffine(source, matrix, size, flags=cv2.INTER_CUBIC)
        scenes.append(Scene(pixels, [(left, top, face_width, tall)]))
    return scenes


def cut(photo: Scene, share: float) -> list[Scene]:
    """A picture for each face, with its top out of the frame, as a low camera sees it."""
    scenes = []
    for x, y, width, height in photo.faces:
        lost = round(share * height)
        scenes.append(Scene(photo.pixels[y + lost :].copy(), [(x, 0, width, height - lost)]))
    return scenes


def at_the_edge(photo: Scene) -> list[Scene]:
    """Two pictures, in which a third of the first face is past a side or past the top."""
    x, y, width, height = photo.faces[0]
    lost, above = width // 3, height // 3
    left = Scene(photo.pixels[:, x + lost :], [(0, y, width - lost, height)])
    right = Scene(photo.pixels[:, : x + width - lost], [(x, y, width - lost, height)])
    top = Scene(photo.pixels[y + above :], [(x, 0, width, height - above)])
    return [Scene(one.pixels.copy(), one.faces) for one in (left if x % 2 else right, top)]


def fisheye(photo: Scene) -> list[Scene]:
    """As an equidistant lens sees a picture that spans 140 degrees from corner to corner."""
    size = np.array(photo.pixels.shape[1::-1])
    centre, corner, half_view = size / 2, np.hypot(*size) / 2, np.radians(70)
    focal = corner / np.tan(half_view)
    # The picture's shorter side just fits, so no face leaves the frame.
    pixels_a_radian = centre.min() / np.arctan(centre.min() / focal)

    def warp(points: Pixels, radius: Callable[[Pixels], Pixels]) -> Pixels:
        offsets = points - centre
        lengths = np.linalg.norm(offsets, axis=-1, keepdims=True).clip(1e-6)
        return np.asarray(centre + offsets / lengths * radius(lengths))

    grid = np.dstack(np.meshgrid(*map(np.arange, size)))
    source = warp(grid, lambda r: focal * np.tan((r / pixels_a_radian).clip(0, 1.5)))
    pixels = cv2.remap(photo.pixels, source.astype(np.float32), None, cv2.INTER_LINEAR)
    faces = []
    for x, y, width, height in photo.faces:
        midpoints = [x, y] + np.array([[0, 0.5], [1, 0.5], [0.5, 0], [0.5, 1]]) * [width, height]
        seen = warp(midpoints, lambda r: pixels_a_radian * np.arctan(r / focal))
        (left, top), (right, bottom) = np.floor(seen.min(0)), np.ceil(seen.max(0))
        faces.append((int(left), int(top), int(right - left), int(bottom - top)))
    return [Scene(pixels, faces)]


def turned(photo: Scene, degrees: int) -> Scene:
    """The labels are square, so they keep their size and move with their centres."""
    size = np.array(photo.pixels.shape[1::-1])
    matrix = np.array(cv2.getRotationMatrix2D(((size - 1) / 2).tolist(), degrees, 1))
    canvas = np.rint(abs(matrix[:, :2]) @ size).astype(int)
    matrix[:, 2] += (canvas - size) / 2
    faces = []
    for x, y, width, height in photo.faces:
        half = np.array([width - 1, height - 1]) / 2
        left, top = matrix @ [x + half[0], y + half[1], 1] - half
        faces.append((round(left), round(top), width, height))
    return Scene(cv2.warpAffine(photo.pixels, matrix, canvas.tolist()), faces)


CONDITIONS: dict[str, Callable[[Scene], list[Scene]]] = {
    "Upright": lambda photo: [photo],
    "Brightness 12%, noise of 3 levels": partial(dark, gain=0.12),
    "Brightness 6%, the same noise": partial(dark, gain=0.06),
    "Brightness 6%, beside a lamp": partial(dark, gain=0.06, lamp=True),
    "Brightness 3%, the same noise": partial(dark, gain=0.03),
    "Only the faces lit": spotlit,
    "Grey": grey,
    "Motion blur, 15 px across": partial(blurred, across=15),
    "Motion blur, 15 px down": partial(blurred, down=15),
    "Motion blur, 11 px diagonally": smeared,
    "JPEG quality 20": partial(jpeg, quality=20),
    "Face 600 px wide, in 1280 by 720": partial(resized, face_width=600, size=(1280, 720)),
    "Face 300 px wide, in 640 by 480": partial(resized, face_width=300, size=(640, 480)),
    "Face 16 px wide": partial(resized, face_width=16, size=(160, 128)),
    "Face 10 px wide": partial(resized, face_width=10, size=(160, 128)),
    "Face 6 px wide": partial(resized, face_width=6, size=(160, 128)),
    "Top quarter of the face out of frame": partial(cut, share=0.25),
    "Top half of the face out of frame": partial(cut, share=0.5),
    "Turned 30°": lambda photo: [turned(photo, 30)],
    "Turned 45°": lambda photo: [turned(photo, 45)],
    "Turned 60°": lambda photo: [turned(photo, 60)],
}
