"""Solves a folder of tasks in Python, with a line of JSON for each."""

import argparse
import json
import re
import time
from pathlib import Path

from .decoding import Networks
from .engine import Engine
from .trials import Trials
from .world import World


def _networks(models: Path, weights: Path | None) -> Networks:
    # Imported late, so that neither contender is charged for the other's library.
    if weights:
        from .on_torch import TorchNetworks

        return TorchNetworks(weights)
    from .on_onnx import OnnxNetworks

    return OnnxNetworks(models)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--connect", required=True)
    parser.add_argument("--models", type=Path, required=True)
    parser.add_argument("--torch", type=Path, help="run on PyTorch, with these weights")
    options = parser.parse_args()
    manifest = json.loads((options.models / "manifest.json").read_bytes())
    rules = json.loads((options.folder / "rules.json").read_bytes())
    world = World(options.connect, manifest["domain"])
    networks = _networks(options.models, options.torch)
    with world.session:
        for file in sorted(options.folder.glob("task-*.json")):
            trials = Trials(json.loads(file.read_bytes()), manifest["domain"], rules, world)
            world.seconds, began = 0.0, time.perf_counter()
            program = Engine(networks, trials, manifest["layout"], rules).solve()
            own = time.perf_counter() - began - world.seconds
            peak = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
            line = {"program": program, "actions": trials.spent, "own": own, "world": world.seconds}
            print(json.dumps({**line, "peak_kb": int(peak)}), flush=True)


if __name__ == "__main__":
    main()
