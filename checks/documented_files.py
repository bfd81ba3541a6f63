"""The small models and measurements that the manual's commands name."""

import json
import os
import shutil
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

ROOT = Path(__file__).parents[1]
WIDTH = 64
MLIR = """func.func @main(%x: tensor<64x64xf32>, %w: tensor<64x64xf32>) -> tensor<64x64xf32> {
  %0 = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0]
    : (tensor<64x64xf32>, tensor<64x64xf32>) -> tensor<64x64xf32>
  %1 = stablehlo.tanh %0 : tensor<64x64xf32>
  return %1 : tensor<64x64xf32>
}
"""
BENCHMARK_LOG = """INFO: Graph: [/data/local/tmp/model.tflite]
INFO: Use gpu: [{gpu}]
INFO: Inference timings in us: Init: 900, First inference: 8000, Warmup (avg): 7000, Inference (avg): {us}
"""


def encoder(tokens: list[str | int]) -> onnx.ModelProto:
    """An embedding, a mask and two dense layers."""
    nodes = [
        helper.make_node("Gather", ["table", "ids"], ["embedded"], "embed"),
        helper.make_node("Cast", ["mask"], ["floats"], "cast", to=onnx.TensorProto.FLOAT),
        helper.make_node("Unsqueeze", ["floats", "last"], ["column"], "widen"),
        helper.make_node("Mul", ["embedded", "column"], ["masked"], "hide"),
        helper.make_node("MatMul", ["masked", "w"], ["scores"], "encoder/scores"),
        helper.make_node("Softmax", ["scores"], ["shares"], "encoder/softmax_3"),
        helper.make_node("Softsign", ["shares"], ["squashed"], "encoder/squash"),
        helper.make_node("MatMul", ["squashed", "table"], ["y"], "encoder/mix"),
    ]
    table, w = np.random.default_rng(0).normal(size=(2, WIDTH, WIDTH)).astype(np.float32)
    weights = {"table": table, "w": w, "last": np.array([-1], np.int64)}
    graph = helper.make_graph(
        nodes,
        "encoder",
        [helper.make_tensor_value_info(name, onnx.TensorProto.INT64, tokens) for name in ("ids", "mask")],
        [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, [*tokens, WIDTH])],
        [numpy_helper.from_array(array, name) for name, array in weights.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=10)


def write_profile(model: Path, ids: np.ndarray, path: Path) -> None:
    options = onnxruntime.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(path)
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    for _ in range(3):
        session.run(None, {"ids": ids, "mask": ids})
    Path(session.end_profiling()).rename(path)


def write_all(folder: Path) -> None:
    shutil.copytree(ROOT / "examples", folder / "examples")
    (folder / "models").mkdir()
    for name in ("model.tflite", "models/model.tflite"):
        shutil.copy(ROOT / "examples/keypoints.tflite", folder / name)
    onnx.save(encoder(["batch", 128]), folder / "model.onnx")
    onnx.save(encoder(["batch", "seq"]), folder / "bert.onnx")
    ids = np.ones((1, 128), np.int64)
    np.save(folder / "ids.npy", ids)
    write_profile(folder / "model.onnx", ids, folder / "profile.json")
    problem = {
        "devices": [{"name": "cpu", "launch_ns": 0}],
        "links": [],
        "tensors": [{"bytes": 4}, {"bytes": 4}],
        "ops": [{"cost_ns": [900], "inputs": [0], "outputs": [1]}],
        "outputs": [1],
    }
    texts = {
        "model.mlir": MLIR,
        "problem.json": json.dumps(problem),
        "timings.csv": "model,placement,ms\nmodel.tflite,cpu,14.7\nmodel.tflite,runtime,5.6\n",
        "benchmark-cpu.log": BENCHMARK_LOG.format(gpu=0, us=14700),
        "benchmark-gpu.log": BENCHMARK_LOG.format(gpu=1, us=5600),
    }
    for name, text in texts.items():
        (folder / name).write_text(text, encoding="utf-8")
