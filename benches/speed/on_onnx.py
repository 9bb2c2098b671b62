"""The bundle's own graphs, driven from Python."""

from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from .context import Batch
from .language import Floats, Integers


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
        inputs = batch._asdict()
        del inputs["progress"], inputs["mask"]
        return self._run("repair", **inputs, encoded=self._encoded[0], summary=self._summary)[0]

    def appraise(self, batch: Batch) -> Floats:
        return self._run("appraisal", **batch._asdict(), encoded=self._encoded[0])[0]
