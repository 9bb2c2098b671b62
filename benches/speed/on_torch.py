"""The same networks in eager PyTorch, with its fused LSTM and no gradients."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from .context import Batch
from .language import Floats, Integers

_HEADS, _SLOTS, _ROLES = 2, 9, 3
_PATCH_POINTS = 13 * 13


class TorchNetworks:
    def __init__(self, weights: Path) -> None:
        torch.set_num_threads(1)
        torch.set_grad_enabled(False)
        self._weights: dict[str, Tensor] = torch.load(weights)
        depth = 1 + ("synthesizer.decoder.1.bias" in self._weights)
        self._decoder = self._lstm("synthesizer.decoder.{layer}", depth)
        self._reads_each_example = "synthesizer.per_example.key.bias" in self._weights
        self._syntax = self._lstm("synthesizer.syntax.lstm.{layer}", 1)
        self._editor = self._lstm("repair.lstm.{layer}.{way}.0", 2, is_bidirectional=True)
        self._states: list[Any] = []
        self._encoded: list[Tensor] = []
        self._maps: dict[int, Tensor] = {}
        points = self._weights["look_ahead.points"].view(-1, 2)
        self._points = functional.pad(points, (0, 1), value=1)
        self.usual_changes = self._weights["look_ahead.usual"].numpy()
        self.typical_outputs = self._weights["look_ahead.typical"].numpy()

    def _lstm(self, pattern: str, depth: int, is_bidirectional: bool = False) -> Any:
        tensors = {}
        for layer in range(depth):
            for way, suffix in [("forward", ""), ("backward", "_reverse")][: 1 + is_bidirectional]:
                name, own = pattern.format(layer=layer, way=way), f"l{layer}{suffix}"
                tensors[f"weight_ih_{own}"] = self._weights.pop(f"{name}.input")
                tensors[f"weight_hh_{own}"] = self._weights.pop(f"{name}.recurrent")
                tensors[f"bias_ih_{own}"] = bias = self._weights.pop(f"{name}.bias")
                tensors[f"bias_hh_{own}"] = torch.zeros_like(bias)
        inputs, width = (tensors[f"weight_{side}_l0"].shape[1] for side in ("ih", "hh"))
        lstm = torch.nn.LSTM(inputs, width, depth, batch_first=True, bidirectional=is_bidirectional)
        lstm.load_state_dict(tensors)
        return lstm.eval()

    def _linear(self, name: str, x: Tensor) -> Tensor:
        return functional.linear(x, self._weights[f"{name}.weight"], self._weights[f"{name}.bias"])

    def _norm(self, name: str, x: Tensor) -> Tensor:
        parts = (self._weights[f"{name}.{part}"] for part in ("mean", "variance", "gain", "bias"))
        return functional.batch_norm(x, *parts)

    def _convs(self, name: str, numbers: range, x: Tensor, stride: int = 1) -> Tensor:
        for number in numbers:
            x = functional.conv2d(x, self._weights[f"{name}.{number}.kernel"], None, stride, 1)
            x = functional.leaky_relu(self._norm(f"{name}.{number}", x))
        return x

    @torch.inference_mode()
    def read(self, examples: Floats) -> None:
        name = "synthesizer.encoder"
        x = self._convs(name, range(3), torch.from_numpy(examples[0]))
        x = x + self._convs(name, range(3, 5), x)
        x = x + self._convs(name, range(5, 8), x)
        each = self._linear(f"{name}.output", x.permute(0, 2, 3, 1).flatten(1))
        self._summary = self._norm("synthesizer.norm", each.amax(0, True))
        if self._reads_each_example:
            name = "synthesizer.per_example"
            hidden = self._linear(f"{name}.example", self._norm(f"{name}.norm", each))
            hidden += self._linear(f"{name}.summary", self._summary)
            self._keys = self._linear(f"{name}.key", functional.leaky_relu(hidden)).chunk(2, 1)
        self._context = functional.leaky_relu(self._linear("synthesizer.bridge", self._summary))
        self._encoded = []

    @torch.inference_mode()
    def decode(self, parents: Integers | None, tokens: Integers) -> Floats:
        if parents is None:
            states: list[Any] = [None, None]
        else:
            rows = torch.from_numpy(parents)
            states = [tuple(part.index_select(1, rows) for part in pair) for pair in self._states]
        embedded = self._weights["synthesizer.embedding.table"][torch.from_numpy(tokens)]
        joined = torch.cat([embedded, self._context.expand(len(tokens), -1)], 1)
        decoded, state = self._decoder(joined[:, None], states[0])
        prefix, syntax_state = self._syntax(embedded[:, None], states[1])
        self._states = [state, syntax_state]
        term = self._linear("synthesizer.syntax.output", prefix[:, 0]).exp()
        last = self._per_example(decoded[:, 0]) if self._reads_each_example else decoded[:, 0]
        return np.asarray(self._linear("synthesizer.output", last) - term)

    def _per_example(self, prefixes: Tensor) -> Tensor:
        name = "synthesizer.per_example"
        factor, term = self._linear(f"{name}.query", prefixes)[:, None].chunk(2, 2)
        met = functional.leaky_relu(torch.addcmul(term + self._keys[1], factor, self._keys[0]))
        deeper = functional.leaky_relu(self._linear(f"{name}.first", met)) + met
        each = functional.leaky_relu(self._linear(f"{name}.second", deeper))
        joined = torch.cat([prefixes, each.amax(1), each.mean(1)], 1)
        return functional.leaky_relu(self._linear(f"{name}.join", joined)) + prefixes

    @torch.inference_mode()
    def add_frames(self, depth: Floats, colours: Floats) -> None:
        codes = []
        for name, pictures in (("repair.frames.depth", depth), ("repair.frames.map", colours)):
            x = self._convs(name, range(2), torch.from_numpy(pictures), stride=2)
            codes.append(self._linear(f"{name}.output", x.permute(0, 2, 3, 1).flatten(1)))
        encoded = self._linear("repair.frames.roles", torch.cat(codes, 1).tanh())
        self._encoded = [torch.cat([*self._encoded, encoded])]

    def _gat(self, name: str, x: Tensor, adjacency: Tensor) -> Tensor:
        source, target = (
            self._linear(f"{name}.{side}", x).unflatten(2, (_HEADS, -1)).transpose(1, 2)
            for side in ("source", "target")
        )
        pairs = functional.leaky_relu(source[:, :, :, None] + target[:, :, None], 0.2)
        scores = torch.einsum("bhijw,hw->bhij", pairs, self._weights[f"{name}.score"])
        attention = scores.masked_fill(adjacency[:, None] == 0, -1e9).softmax(3)
        return (attention @ target).transpose(1, 2).flatten(2) + self._weights[f"{name}.bias"]

    def _seen(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The tokens' features, and the first layer of what each example says of each."""
        name, encoded = "repair", self._encoded[0]
        tokens, adjacency, readings, frames = map(torch.from_numpy, batch)
        embedded = self._weights[f"{name}.embedding.table"][tokens]
        aligned = functional.leaky_relu(self._gat(f"{name}.graph.0", embedded, adjacency))
        features = torch.cat([embedded, self._gat(f"{name}.graph.1", aligned, adjacency)], 2)
        rows = (frames * _ROLES + torch.arange(_ROLES)).view(-1, _ROLES)
        table = encoded.view(len(encoded) * _ROLES, -1)
        seen = self._linear(f"{name}.readings", readings)
        seen += functional.embedding_bag(rows, table, mode="sum").view_as(seen)
        return features, seen + self._linear(f"{name}.token", features)[:, :, None]

    @torch.inference_mode()
    def edits(self, batch: Batch) -> Floats:
        features, seen = self._seen(batch)
        evidence = self._linear("repair.evidence", functional.leaky_relu(seen)).amax(2)
        joined = self._linear("repair.join", torch.cat([features, evidence], 2))
        joined = functional.leaky_relu(joined + self._linear("repair.summary", self._summary))
        logits = self._linear("repair.output", self._editor(joined)[0])
        return np.asarray(logits.unflatten(2, (_SLOTS, -1)))

    @torch.inference_mode()
    def add_map(self, example: int, pixels: Floats) -> None:
        x = torch.from_numpy(pixels).permute(0, 3, 1, 2) / 255
        for number in range(4):
            x = self._convs("look_ahead", range(number, number + 1), x, stride=1 + (number == 1))
        self._maps[example] = x.contiguous()

    @torch.inference_mode()
    def look_ahead(self, example: int, frame: Floats, situation: Floats) -> Floats:
        def layer(name: str, x: Tensor, term: Tensor | None = None) -> Tensor:
            x = self._linear(f"look_ahead.{name}", x)
            return functional.leaky_relu_(x if term is None else x.add_(term))

        grid = (self._points @ torch.from_numpy(frame).T)[None, None]
        sampled = functional.grid_sample(self._maps[example], grid, align_corners=False)[0, :, 0].T
        told = self._linear("look_ahead.situation", torch.from_numpy(situation[0]))
        bearing = self._weights["look_ahead.bearing"]
        fan = sampled[_PATCH_POINTS:].reshape(len(bearing), -1)
        rays = layer("deeper", layer("ray", fan, bearing))
        patch = layer("patch", sampled[:_PATCH_POINTS].flatten(), told)
        x = layer("join", torch.cat([patch, layer("fan", rays.flatten()), rays.amax(0)]), told)
        for name in ("first", "second"):
            x = x + layer(name, x)
        return np.asarray(self._linear("look_ahead.output", x))
