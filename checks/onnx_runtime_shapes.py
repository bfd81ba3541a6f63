#!/usr/bin/env python3
"""Compares `opsplit inspect` with ONNX Runtime on single ops with random sizes and attributes.

It covers what the ONNX package's tests do not: rounding at the edges of windows, slices and resizes, the
com.microsoft ops and the ai.onnx.ml ops. Whatever the runtime runs must be inferred, and no shape or type be wrong.

Usage: onnx_runtime_shapes.py BINARY [--rounds N]
"""

import os
import random
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from onnx_node_cases import dtype_name
from shape_verdicts import fits, inferred, run_rounds

MICROSOFT, ML = "com.microsoft", "ai.onnx.ml"
rng = random.Random(0)


@dataclass
class Case:
    """The first input is fed at run time; the others are constants, or None where left out."""

    op: str
    inputs: list[Any]
    attrs: dict[str, Any] = field(default_factory=dict)
    outputs: int = 1
    domain: str = ""


def ones(*shape: int, dtype: Any = np.float32) -> Any:
    return np.ones(shape, dtype)


def ints(*values: int) -> Any:
    return np.array(values, np.int64)


def sizes(count: int, low: int, high: int) -> list[int]:
    return [rng.randint(low, high) for _ in range(count)]


def windows() -> Iterator[Case]:
    rank, groups = rng.randint(1, 3), rng.randint(1, 2)
    image, kernel = ones(2, 4, *sizes(rank, 1, 9)), sizes(rank, 1, 4)
    attrs: dict[str, Any] = {"strides": sizes(rank, 1, 3), "dilations": sizes(rank, 1, rng.randint(1, 2))}
    attrs |= rng.choice([{"pads": sizes(2 * rank, 0, 2)}, {}, {"auto_pad": rng.choice(["SAME_UPPER", "VALID"])}])
    yield Case("Conv", [image, ones(6, 4 // groups, *kernel)], attrs | {"group": groups})
    extra = {"group": groups, "output_padding": [rng.randrange(stride) for stride in attrs["strides"]]}
    yield Case("ConvTranspose", [image, ones(4, 3, *kernel)], attrs | extra)
    if attrs.get("auto_pad") == "SAME_UPPER":
        # The runtime departs from the standard here: it leaves a pool's dilations out of its padding.
        attrs = attrs | {"dilations": [1] * rank}
    for pool in ("MaxPool", "AveragePool", "LpPool"):
        yield Case(pool, [image], attrs | {"kernel_shape": kernel, "ceil_mode": rng.randint(0, 1)})


def layouts() -> Iterator[Case]:
    x = ones(*sizes(3, 0, 5))
    start, end = (rng.choice([*range(-7, 8), 2**63 - 1, -(2**63), 2**31 - 1]) for _ in range(2))
    yield Case("Slice", [x, ints(start), ints(end), ints(rng.randint(-3, 2)), ints(rng.choice([-3, -1, 1, 2]))])
    yield Case("Reshape", [x, ints(*rng.choices([0, -1, 1, 2], k=rng.randint(1, 3)))], {"allowzero": rng.randint(0, 1)})
    yield Case("Concat", [x, ones(*sizes(3, 0, 2))], {"axis": rng.randint(-3, 2)})
    yield Case("Split", [x], {"axis": 1, "num_outputs": 3}, 3)
    yield Case("Pad", [x, ints(*sizes(6, -1, 2))])
    yield Case("ReduceSum", [x, ints(*rng.sample(range(3), rng.randint(0, 2)))], {"keepdims": rng.randint(0, 1)})
    yield Case("Expand", [x, ints(*sizes(rng.randint(1, 4), 1, 2))])
    scales = np.array([1, 1, *(rng.choice([0.1, 0.6, 1 / 3, 0.7, 1.1, 2.3]) for _ in range(2))], np.float32)
    yield Case("Resize", [ones(1, 1, *sizes(2, 10, 40)), None, scales])
    equation = rng.choice(["...ij,...jk", "bij,bjk->bki", "i...j,i...j->...", "bij,bjk"])
    yield Case("Einsum", [ones(2, 3, 3), ones(2, 3, 3)], {"equation": equation})


def transformers() -> Iterator[Case]:
    batch, length, past = rng.randint(1, 2), rng.randint(1, 5), rng.randint(0, 4)
    x, vector, cache = ones(batch, length, 64), ones(64), ones(batch, 4, past, 16)
    scale, zero = ones(), ones(dtype=np.uint8)
    heads, ids, grouped = {"num_heads": 4}, ones(batch, length, dtype=np.int32), ones(batch, 2, past, 16)
    yield Case("Attention", [x, ones(64, 192), ones(192), None, ones(2, batch, 4, past, 16)], heads, 2)
    yield Case("Attention", [x, ones(64, 96), ones(96)], heads | {"qkv_hidden_sizes": [16, 16, 64]})
    quantised = [x.astype(np.uint8), ones(64, 192, dtype=np.uint8), ones(192), scale, scale]
    yield Case("QAttention", [*quantised, None, zero, zero, ones(2, batch, 4, past, 16)], heads, 2)
    yield Case("MultiHeadAttention", [x, x, x, None, None, None, cache, cache], heads, 4)
    yield Case("MultiHeadAttention", [x, ones(batch, 7, 64), ones(batch, 7, 32)], heads)
    yield Case("MultiHeadAttention", [x, ones(batch, 4, 7, 16), ones(batch, 4, 7, 16)], heads)
    lengths = [np.full(batch, past + length - 1, np.int32), np.array(past + length, np.int32)]
    keys, groups = ones(batch, length, 32), heads | {"kv_num_heads": 2}
    yield Case("GroupQueryAttention", [x, keys, keys, grouped, grouped, *lengths], groups, 3)
    buffer = ones(batch, 2, 32, 16)
    yield Case("GroupQueryAttention", [ones(batch, length, 128), None, None, buffer, buffer, *lengths], groups, 3)
    yield Case("RotaryEmbedding", [x, ints(0), ones(32, 8), ones(32, 8)], heads)
    yield Case("GatedRMSNorm", [x, ones(16), x])
    yield Case("BranchwiseRMSNorm", [x, ones(16)], {"num_branches": 4})
    yield Case("GatedAdd", [x, x, ones(batch, length, 1)])
    yield Case("HyperConnectionPostMix", [x, ones(batch, length, 16), ones(batch, length, 4)], {"num_branches": 4})
    yield Case("LinearAttentionGate", [x, vector, vector, x], {}, 2)
    yield Case("ScaledSiLU", [x])
    yield Case("SkipLayerNormalization", [x, x, vector, vector], {}, 4)
    yield Case("EmbedLayerNormalization", [ids, ids, ones(9, 64), ones(9, 64), ones(2, 64), vector, vector, ids], {}, 3)
    packed = {"K": 64, "N": 8, "bits": 4, "block_size": 32}
    yield Case("MatMulNBits", [x, ones(8, 2, 16, dtype=np.uint8), ones(16)], packed)
    blocks = {"K": 64, "N": 8, "block_size": 64, "quant_type": 1}
    yield Case("MatMulBnb4", [x, ones(256, dtype=np.uint8), ones(8)], blocks)
    yield Case("GatherBlockQuantized", [ones(9, 32, dtype=np.uint8), ids, ones(9, 2)], {"block_size": 32})
    flags = {name: rng.randint(0, 1) for name in ("transA", "transB", "transBatchA", "transBatchB")}
    yield Case("FusedMatMul", [ones(*sizes(3, 2, 3)), ones(*sizes(3, 2, 3))], flags)
    yield Case("DynamicQuantizeMatMul", [x, ones(64, 8, dtype=np.uint8), scale, zero])
    yield Case("MatMulIntegerToFloat", [x.astype(np.uint8), ones(64, 8, dtype=np.uint8), scale, scale])
    experts = [ones(batch * length, 4), ones(4, 96, 64), None, ones(4, 64, 48)]
    yield Case("MoE", [x, *experts], {"k": 2, "activation_type": "swiglu", "swiglu_fusion": 1})
    weights = [ones(1, 64, 32, dtype=np.uint8), ones(1, 8, 32, dtype=np.uint8), *[None] * 5]
    yield Case("DynamicQuantizeLSTM", [x, *weights, *[ones(1), ones(1, dtype=np.uint8)] * 2], {"hidden_size": 8}, 3)


def quantised() -> Iterator[Case]:
    x, form = ones(2, *sizes(3, 3, 6), dtype=np.uint8), [ones(), ones(dtype=np.uint8)]
    layout = {"channels_last": rng.randint(0, 1)}
    yield Case("QLinearAdd", [x, *form, ones(1, dtype=np.uint8), *form, *form])
    yield Case("QLinearAveragePool", [x, *form, *form], layout | {"kernel_shape": [2, 3]})
    yield Case("QLinearGlobalAveragePool", [x, *form, *form], layout)
    yield Case("QLinearConcat", [*form, x, *form, x, *form], {"axis": rng.randint(-4, 3)})
    yield Case("QLinearWhere", [x > 0, x, *form, x, *form, *form])
    yield Case("NhwcMaxPool", [x], {"kernel_shape": [2, 3]})
    rows = [ones(3, 4, dtype=np.uint8), *form, ones(5, 4, dtype=np.uint8), *form, None]
    yield Case("QGemm", rows + rng.choice([[], form]), {"transB": 1})
    yield Case("CDist", [ones(3, 4), ones(5, 4)])
    yield Case("Unique", [ones(5)], {}, 3)


def classical() -> Iterator[Case]:
    x, classes = ones(*sizes(rng.randint(0, 1), 1, 3), 4), rng.randint(2, 4)
    labels, pairs = list(range(classes)), classes * (classes - 1) // 2
    rows = rng.choice([classes, 1]) if classes == 2 else classes
    linear = {"coefficients": [1.0] * 4 * rows, "intercepts": [0.0] * rows}
    yield Case("LinearClassifier", [x], linear | {"classlabels_ints": labels}, 2)
    yield Case("LinearRegressor", [x], linear | {"targets": rows})
    machine = {"classlabels_ints": labels, "vectors_per_class": [1] * classes, "rho": [0.0] * pairs}
    machine |= {"support_vectors": [1.0] * 4 * classes, "coefficients": [1.0] * classes * (classes - 1)}
    machine |= rng.choice([{}, {"prob_a": [1.0] * pairs, "prob_b": [1.0] * pairs}])
    yield Case("SVMClassifier", [x], machine | {"kernel_type": "RBF", "kernel_params": [1.0, 0.0, 3.0]}, 2)
    yield Case("ArrayFeatureExtractor", [x, ints(0, 2)])
    yield Case("OneHotEncoder", [x], {"cats_int64s": labels})
    yield Case("FeatureVectorizer", [x, x], {"inputdimensions": [4, 4]})
    yield Case("LabelEncoder", [x], {"keys_floats": [1.0], "values_int64s": [2]})


def build(case: Case) -> onnx.ModelProto:
    names = ["" if value is None else f"in{nth}" for nth, value in enumerate(case.inputs)]
    outputs = [f"out{nth}" for nth in range(case.outputs)]
    first = numpy_helper.from_array(case.inputs[0])
    graph = helper.make_graph(
        [helper.make_node(case.op, names, outputs, domain=case.domain, **case.attrs)],
        case.op,
        [helper.make_tensor_value_info("in0", first.data_type, list(first.dims))],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(value, name) for name, value in zip(names[1:], case.inputs[1:], strict=True) if name],
    )
    opsets = [helper.make_opsetid(*opset) for opset in [("", 21), (MICROSOFT, 1), (ML, 3)]]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def compare(binary: str, path: Path, case: Case) -> tuple[str, str]:
    """One of right, wrong or "not run" (by the runtime), with a note."""
    path.write_bytes(build(case).SerializeToString())
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    try:
        results = onnxruntime.InferenceSession(path, options).run(None, {"in0": case.inputs[0]})
    except Exception as error:  # noqa: BLE001  The runtime's errors share no narrower base.
        return "not run", str(error)
    tensors = inferred(binary, path)
    for nth, result in enumerate(results):
        if result is None:
            continue
        found, real = tensors[f"out{nth}"], numpy_helper.from_array(result)
        if not fits(found["shape"], result.shape) or found["dtype"] != dtype_name(real.data_type):
            return "wrong", f"output {nth} is {found}, but the runtime gives {result.dtype} {result.shape}"
    return "right", ""


def one_round() -> Iterator[Case]:
    families = [(windows, ""), (layouts, ""), (transformers, MICROSOFT), (quantised, MICROSOFT), (classical, ML)]
    return (replace(case, domain=domain) for family, domain in families for case in family())


if __name__ == "__main__":
    onnxruntime.set_default_logger_severity(4)
    sys.exit(run_rounds(__doc__, "case.onnx", one_round, compare))
