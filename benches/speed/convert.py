"""Saves a bundle's tensors as PyTorch would have: `convert MODELS FILE`."""

import sys
from pathlib import Path

import onnx
import torch

if __name__ == "__main__":
    weights = {
        stored.name: torch.tensor(onnx.numpy_helper.to_array(stored)).float()
        for file in Path(sys.argv[1]).glob("*.onnx")
        for stored in onnx.load(file).graph.initializer
        if "." in stored.name
    }
    torch.save(weights, sys.argv[2])
