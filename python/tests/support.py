"""Models to test with, and the command as an oracle."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

ROOT = Path(__file__).parents[2]
COMMAND = [sys.executable, "-m", "opsplit"]
WIDTH = 256


def printed(words: str) -> str:
    return subprocess.run([*COMMAND, *words.split()], check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def command(words: str) -> Any:
    return json.loads(printed(words + " --json"))


def model_of(nodes: list[onnx.NodeProto], weights: dict[str, Any]) -> onnx.ModelProto:
    """From `x` to `y`, which both have `rows` rows."""
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch", "rows", WIDTH]) for name in "xy")
    tensors = [numpy_helper.from_array(array, name) for name, array in weights.items()]
    graph = helper.make_graph(nodes, "main", [x], [y], tensors)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=10)


def dense(middle: str = "squash") -> onnx.ModelProto:
    """Two products around a Softsign, which WebGPU refuses."""
    nodes = [
        helper.make_node("MatMul", ["x", "w"], ["a"], "first"),
        helper.make_node("Softsign", ["a"], ["b"], middle),
        helper.make_node("MatMul", ["b", "w"], ["y"], "second"),
    ]
    return model_of(nodes, {"w": np.random.default_rng(0).normal(size=(WIDTH, WIDTH)).astype(np.float32)})
