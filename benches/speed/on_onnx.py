"""The bundle's own graphs, driven from Python."""

from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from .context import Batch
from .language import Floats, Integers

# The columns and rows of an encoded map.
_SIZE = np.array([[80], [60]], np.float32)


class OnnxNetworks:
    def __init__(self, models: Path) -> None:
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self._graphs = {
            file.stem: onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])
            for file in models.glob("*.onnx")
        }
        self._encoded: list[Floats] = []
        self._maps: dict[int, Floats] = {}
        _, points, usual, typical = self._run("map", map=np.zeros((1, 120, 160, 3), np.float32))
        self._points = np.pad(points.reshape(-1, 2), ((0, 0), (0, 1)), constant_values=1).T
        self.usual_changes, self.typical_outputs = usual[0], typical[0]

    def _run(self, graph: str, **inputs: Any) -> list[Floats]:
        return list(self._graphs[graph].run(None, inputs))

    def read(self, examples: Floats) -> None:
        self._summary, self._context, self._rest = self._run("encoder", examples=examples)
        self._state, self._encoded = self._rest, []

    def decode(self, parents: Integers | None, tokens: Integers) -> Floats:
        if parents is None:
            parents, self._state = np.zeros_like(tokens), self._rest
        logits, self._state = self._run(
            "decoder", token=tokens, parents=parents, context=self._context, state=self._state
        )
        return logits

    def add_frames(self, depth: Floats, colours: Floats) -> None:
        self._encoded = [
            np.concatenate(self._encoded + self._run("frames", depth=depth, map=colours))
        ]

    def edits(self, batch: Batch) -> Floats:
        inputs = {"encoded": self._encoded[0], "summary": self._summary}
        return self._run("repair", **batch._asdict(), **inputs)[0]

    def add_map(self, example: int, pixels: Floats) -> None:
        # The border of zeros is what lies off the map.
        features = np.pad(self._run("map", map=pixels)[0], ((1, 2), (1, 2), (0, 0)))
        self._maps[example] = features.reshape(-1, features.shape[2])

    def look_ahead(self, example: int, frame: Floats, situation: Floats) -> Floats:
        places = ((frame @ self._points + 1) * _SIZE / 2 + 0.5).clip(0, _SIZE + 1)
        whole, width = np.floor(places), int(_SIZE[0, 0]) + 3
        right, down = (places - whole)[..., None]
        first = (whole[1] * width + whole[0]).astype(np.intp)
        a, b, c, d = (self._maps[example].take(first + by, 0) for by in (0, 1, width, width + 1))
        upper, lower = a + right * (b - a), c + right * (d - c)
        sampled = upper + down * (lower - upper)
        return np.ravel(self._run("look_ahead", sampled=sampled, situation=situation)[0])
