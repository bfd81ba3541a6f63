"""The generated inputs that are not in `library/models.rs`."""

import json
import math
import random
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

TOKENS = 128


def language_model(path: Path, layers: int, width: int) -> None:
    """A decoder in half precision. Its weights are external, in a file that is one hole."""
    nodes: list[onnx.NodeProto] = []
    constants: list[TensorProto] = []
    data, size = path.with_suffix(".data"), 0

    def op(kind: str, *inputs: str, **attributes: object) -> str:
        name = f"{kind}_{len(nodes)}"
        nodes.append(helper.make_node(kind, inputs, [f"{name}_out"], name, **attributes))
        return f"{name}_out"

    def constant(value: object, dtype: type = np.int64) -> str:
        constants.append(numpy_helper.from_array(np.array(value, dtype), f"constant_{len(constants)}"))
        return constants[-1].name

    def weight(*dims: int) -> str:
        nonlocal size
        name, length = f"weight_{len(constants)}", 2 * math.prod(dims)
        tensor = TensorProto(name=name, dims=dims, data_type=TensorProto.FLOAT16, data_location=TensorProto.EXTERNAL)
        for key, value in (("location", data.name), ("offset", size), ("length", length)):
            tensor.external_data.add(key=key, value=str(value))
        constants.append(tensor)
        size += length
        return name

    def dense(x: str, inputs: int = width, outputs: int = width) -> str:
        return op("MatMul", x, weight(inputs, outputs))

    def normalised(x: str) -> str:
        mean = op("ReduceMean", op("Mul", x, x), axes=[-1])
        return op("Mul", op("Div", x, op("Sqrt", op("Add", mean, constant(1e-3, np.float16)))), weight(width))

    def heads(x: str, order: list[int]) -> str:
        return op("Transpose", op("Reshape", dense(x), constant([1, TOKENS, width // 64, 64])), perm=order)

    x = op("Gather", weight(8000, width), "tokens")
    mask = weight(TOKENS, TOKENS)
    for _ in range(layers):
        y = normalised(x)
        scores = op("MatMul", heads(y, [0, 2, 1, 3]), heads(y, [0, 2, 3, 1]))
        scores = op("Softmax", op("Add", op("Mul", scores, constant(0.125, np.float16)), mask), axis=-1)
        mixed = op("Transpose", op("MatMul", scores, heads(y, [0, 2, 1, 3])), perm=[0, 2, 1, 3])
        x = op("Add", x, dense(op("Reshape", mixed, constant([1, TOKENS, width]))))
        y = normalised(x)
        gate = dense(y, outputs=3 * width)
        gated = op("Mul", op("Mul", gate, op("Sigmoid", gate)), dense(y, outputs=3 * width))
        x = op("Add", x, dense(gated, inputs=3 * width))
    logits = dense(normalised(x), outputs=8000)

    inputs = [helper.make_tensor_value_info("tokens", TensorProto.INT64, [1, TOKENS])]
    outputs = [helper.make_tensor_value_info(logits, TensorProto.FLOAT16, [1, TOKENS, 8000])]
    graph = helper.make_graph(nodes, "decoder", inputs, outputs, constants)
    path.write_bytes(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]).SerializeToString())
    with data.open("wb") as file:
        file.truncate(size)


def stablehlo(path: Path, ops: int) -> None:
    """Residual blocks."""
    tensor = "tensor<512x512xf32>"
    lines = [f"func.func @main(%0: {tensor}, %w: {tensor}) -> {tensor} {{"]
    for at in range(0, ops, 4):
        product = f"%w, contracting_dims = [1] x [0] : ({tensor}, {tensor}) -> {tensor}"
        lines += [
            f"%{at + 1} = stablehlo.dot_general %{at}, {product}",
            f"%{at + 2} = stablehlo.tanh %{at + 1} : {tensor}",
            f"%{at + 3} = stablehlo.dot_general %{at + 2}, {product}",
            f"%{at + 4} = stablehlo.add %{at}, %{at + 3} : {tensor}",
        ]
    path.write_text("\n".join([*lines, f"return %{len(lines) - 1} : {tensor}", "}"]))


def problem(path: Path, ops: int) -> None:
    """For `opsplit solve`: three devices, and ops that read one or two of the last four results."""
    rng, devices = random.Random(1), range(3)

    def op(at: int) -> dict[str, object]:
        host = int(10 ** rng.uniform(3.5, 6))
        others = [None if rng.random() < 0.05 else 3000 + int(host / rng.uniform(2, 12)) for _ in devices[1:]]
        reads = {at, rng.randint(max(0, at - 3), at)}
        return {"cost_ns": [host, *others], "inputs": sorted(reads), "outputs": [at + 1]}

    links = [{"from": a, "to": b, "latency_ns": 5000, "gb_per_s": 8} for a in devices for b in devices if a != b]
    file = {
        "devices": [{"name": f"device{at}", "launch_ns": 40_000 * at} for at in devices],
        "links": links,
        "tensors": [{"bytes": int(10 ** rng.uniform(3, 6))} for _ in range(ops + 1)],
        "ops": [op(at) for at in range(ops)],
        "outputs": [ops],
    }
    path.write_text(json.dumps(file))
