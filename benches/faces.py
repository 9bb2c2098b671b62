"""Faces hidden, pixels masked and frames a second: `evaps desensitize` beside PyPI's `deface`.

    .venv/bin/pip install -e 'sim[bench]' && .venv/bin/python benches/faces.py

Both run at their default settings, on one thread of the same ONNX Runtime.
"""

import argparse
import contextlib
import io
import json
import os
import resource
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import compress
from pathlib import Path
from typing import NamedTuple
from unittest import mock

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import cv2
import numpy as np
import onnxruntime
from deface.centerface import CenterFace
from deface.deface import anonymize_frame, scale_bb
from degradations import (
    CONDITIONS,
    Box,
    Pixels,
    Scene,
    at_the_edge,
    fisheye,
    labelled_photos,
    masked_people,
    read,
    turned,
)

CHECKOUT = Path(__file__).resolve().parent.parent
# The defaults of deface's command line.
DEFACE_THRESHOLD = 0.2
DEFACE_MASK_SCALE = 1.3


class Evaps:
    def __init__(self, program: Path) -> None:
        self.program = program

    def run(self, pictures: Sequence[Pixels], *flags: str) -> tuple[list[list[Box]], float]:
        """Each picture's masks, and the process's CPU seconds."""
        with tempfile.TemporaryDirectory() as name:
            source, target = Path(name, "in"), Path(name, "out")
            source.mkdir()
            for index, picture in enumerate(pictures):
                cv2.imwrite(str(source / f"{index:04}.ppm"), picture[..., ::-1])
            command = [str(self.program), "desensitize", str(source), str(target), "--json"]
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            output = subprocess.check_output([*command, "--device", "cpu", *flags])
            seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        return [entry["faces"] for entry in json.loads(output)], seconds

    def seconds_a_frame(self, frames: Sequence[Pixels]) -> float:
        """With reading and writing the files, and without starting up."""
        return (self.run([frames[0], *frames])[1] - self.run(frames[:1])[1]) / len(frames)


class Deface:
    def __init__(self) -> None:
        cv2.setNumThreads(1)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession

        def on_one_thread(model: bytes, providers: object) -> object:
            return session(model, options, providers=["CPUExecutionProvider"])

        with (
            mock.patch("onnxruntime.InferenceSession", on_one_thread),
            contextlib.redirect_stdout(io.StringIO()),
        ):
            self.detector = CenterFace(backend="onnxrt")

    def masks(self, picture: Pixels) -> list[Box]:
        """Whole rectangles, though deface blurs only the ellipse inside each."""
        faces, _ = self.detector(picture, threshold=DEFACE_THRESHOLD)
        corners = [scale_bb(*face[:4].astype(int), DEFACE_MASK_SCALE) for face in faces]
        return [(left, top, right - left, bottom - top) for left, top, right, bottom in corners]

    def seconds_a_frame(self, frames: Sequence[Pixels]) -> float:
        """From pixels in memory to pixels in memory."""
        copies = [frame.copy() for frame in frames]
        self.masks(frames[0])
        start = time.process_time()
        for frame in copies:
            faces, _ = self.detector(frame, threshold=DEFACE_THRESHOLD)
            anonymize_frame(faces, frame, DEFACE_MASK_SCALE, "blur", True, False, None, 20)
        return (time.process_time() - start) / len(frames)


def window(box: Box) -> tuple[slice, slice]:
    x, y, width, height = box
    return slice(max(y, 0), max(y + height, 0)), slice(max(x, 0), max(x + width, 0))


def covers(scenes: Sequence[Scene], masks: Sequence[list[Box]]) -> Iterator[tuple[Scene, Pixels]]:
    for scene, boxes in zip(scenes, masks, strict=True):
        cover = np.zeros(scene.pixels.shape[:2], np.uint8)
        for box in boxes:
            cover[window(box)] = 1
        yield scene, cover


def are_hidden(scenes: Sequence[Scene], masks: Sequence[list[Box]]) -> list[bool]:
    shares = (cover[window(f)].mean() for s, cover in covers(scenes, masks) for f in s.faces)
    return [bool(share >= 0.9) for share in shares]


def hidden(scenes: Sequence[Scene], masks: Sequence[list[Box]]) -> int:
    return sum(are_hidden(scenes, masks))


def edge_distance(scene: Scene, face: Box) -> int:
    (x, y, width, height), (rows, columns) = face, scene.pixels.shape[:2]
    return int(min(x, y, columns - x - width, rows - y - height))


BANDS: dict[str, Callable[[Scene, Box], bool]] = {
    "All": lambda scene, face: True,
    "Under 16 px": lambda scene, face: max(face[2:]) < 16,
    "16 to 31 px": lambda scene, face: 16 <= max(face[2:]) < 32,
    "32 to 63 px": lambda scene, face: 32 <= max(face[2:]) < 64,
    "64 px or more": lambda scene, face: max(face[2:]) >= 64,
    "Within 2 px of the edge": lambda scene, face: edge_distance(scene, face) <= 2,
}


def masked_pixels(scenes: Sequence[Scene], masks: Sequence[list[Box]]) -> int:
    return sum(int(cover.sum()) for _, cover in covers(scenes, masks))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(title: str) -> None:
    print()
    row(title, "evaps", "deface")
    row(*["---"] * 3)


class Contest(NamedTuple):
    evaps: Evaps
    deface: Deface
    photos: list[Scene]

    def masks(self, scenes: Sequence[Scene], *flags: str) -> list[list[list[Box]]]:
        pictures = [scene.pixels for scene in scenes]
        return [self.evaps.run(pictures, *flags)[0], list(map(self.deface.masks, pictures))]

    def recall(self) -> None:
        heading(f"Hidden, of {sum(len(photo.faces) for photo in self.photos)} faces")
        for name, degrade in CONDITIONS.items():
            scenes = [scene for photo in self.photos for scene in degrade(photo)]
            row(name, *(hidden(scenes, masks) for masks in self.masks(scenes)))
        for degrees, flags in [(90, []), *((turn, ["--all-rotations"]) for turn in (45, 90, 180))]:
            scenes = [turned(photo, degrees) for photo in self.photos]
            name = ", ".join([f"Turned {degrees}°", *(f"`{flag}`" for flag in flags)])
            row(name, *(hidden(scenes, masks) for masks in self.masks(scenes, *flags)))

    def crowds(self, scenes: Sequence[Scene]) -> None:
        heading("Hidden, of people in medical masks")
        masks = self.masks(scenes)
        found = [are_hidden(scenes, of_tool) for of_tool in masks]
        for name, belongs in BANDS.items():
            band = [belongs(scene, face) for scene in scenes for face in scene.faces]
            row(f"{name}, of {sum(band)}", *(sum(compress(of_tool, band)) for of_tool in found))
        for name, degrade in [("A third out of frame", at_the_edge), ("Fisheye", fisheye)]:
            changed = [one for scene in scenes for one in degrade(scene)]
            counts = [hidden(changed, of_tool) for of_tool in self.masks(changed)]
            row(f"{name}, of {sum(len(one.faces) for one in changed)}", *counts)
        total = sum(scene.pixels[..., 0].size for scene in scenes)
        shares = [masked_pixels(scenes, of_tool) / total for of_tool in masks]
        row("Share of the pictures that is masked", *(f"{share:.1%}" for share in shares))

    def area(self, faceless: Path) -> None:
        heading("Masked")
        faces = [face for photo in self.photos for face in photo.faces]
        labelled = sum(width * height for _, _, width, height in faces)
        areas = [masked_pixels(self.photos, masks) / labelled for masks in self.masks(self.photos)]
        row("Area over the labelled area", *(f"{area:.2f}" for area in areas))
        empty = [Scene(read(path), []) for path in sorted(faceless.rglob("*.png"))]
        total = sum(scene.pixels[..., 0].size for scene in empty)
        for name, flags in [("Pictures with no face", []), ("The same", ["--all-rotations"])]:
            shares = [masked_pixels(empty, masks) / total for masks in self.masks(empty, *flags)]
            row(", ".join([name, *(f"`{flag}`" for flag in flags)]), *(f"{s:.2%}" for s in shares))

    def speed(self) -> None:
        heading("Speed")
        frames = [np.asarray(cv2.resize(photo.pixels, (640, 480))) for photo in self.photos] * 2
        tools = (self.evaps, self.deface)
        rounds = [[tool.seconds_a_frame(frames) for tool in tools] for _ in range(3)]
        rates = [1 / statistics.median(seconds) for seconds in zip(*rounds, strict=True)]
        row("Frames a CPU second, 640 by 480", *(f"{rate:.1f}" for rate in rates))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    data = os.environ.get("EVAPS_TEST_DATA", CHECKOUT / "../shared/data")
    parser.add_argument("--data", type=Path, default=data, help="holds faces and no-faces")
    parser.add_argument("--evaps", type=Path, default=CHECKOUT / "target/release/evaps")
    parser.add_argument("--speed-only", action="store_true")
    parser.add_argument(
        "--tuning", action="store_true", help="only the half of faces/masks to tune on"
    )
    args = parser.parse_args()
    contest = Contest(Evaps(args.evaps), Deface(), labelled_photos(args.data / "faces/dlib"))
    if not args.speed_only:
        contest.crowds(masked_people(args.data / "faces/masks", args.tuning))
        if args.tuning:
            return
        contest.recall()
        contest.area(args.data / "no-faces")
    contest.speed()


if __name__ == "__main__":
    main()
