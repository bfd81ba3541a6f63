"""Writes small models for support_agreement.py to compare on.

TFLite probes draw an op, its ranks, types, constant operands and version at random, and are kept if LiteRT's
CPU interpreter can run them. TFLite graphs mix ops that the GPU takes and refuses, to try its partitioning.
TFLite sizes are probes beside an op that the GPU takes, with free axes and computed settings, which can make it
refuse the whole model.
ONNX probes are ONNX's own node tests, at their own opset and at older ones.
"""

import argparse
import contextlib
import multiprocessing
import os
import random
import signal
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
import onnx
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from onnx.backend.test.case.node import collect_testcases

TYPES = ["float32"] * 6 + ["int8", "uint8", "int32"] * 2 + ["int16", "int64", "bool", "float16"]
OLDER_OPSETS = [9, 13, 17, 21]

Shape = list[int]


@dataclass(eq=False)
class Tensor:
    dtype: str
    shape: Shape
    data: Any = None
    scale: float = 0
    is_free: bool = False


@dataclass
class Probe:
    inputs: list[Tensor]
    options: str = ""
    fields: dict[str, Any] = field(default_factory=dict)
    output_types: list[str] = field(default_factory=list)


class Draw(random.Random):
    """The element type and shape of one probe's main operand, and ways to make the others."""

    def __init__(self, seed: str) -> None:
        super().__init__(seed)
        self.dtype = self.choice(TYPES)
        self.rank = self.choice([0, 1, 2, 2, 3, 3, 4, 4, 4, 5])
        self.shape = [self.choice([1, 2, 4, 6]) for _ in range(self.rank)]
        self.axis = self.randrange(max(self.rank, 1))
        self.image = [self.choice([1, 1, 2]), 4, 4, 4]

    def data(self, shape: Shape | None = None, dtype: str = "", constant: float = 0.1) -> Tensor:
        shape, dtype = self.shape if shape is None else shape, dtype or self.dtype
        return Tensor(dtype, shape, np.ones(shape, dtype) if self.random() < constant else None)

    def ints(self, values: Any, wide: float = 0.1) -> Tensor:
        array = np.array(values, "int64" if self.random() < wide else "int32")
        return Tensor(array.dtype.name, list(array.shape), array if self.random() < 0.9 else None)

    def broadcast(self) -> Shape:
        return self.choice([self.shape, self.shape, [], [1], self.shape[-1:], self.shape[1:], [1] * self.rank])

    def pair(self) -> list[Tensor]:
        first = self.data()
        return self.sample([first, first if self.random() < 0.1 else self.data(self.broadcast(), constant=0.4)], 2)

    def weights(self, shape: Shape, bias: int) -> list[Tensor]:
        dtype = "int8" if self.random() < 0.2 else self.dtype
        offsets = self.data([bias], self.dtype if "float" in self.dtype else "int32", constant=0.85)
        offsets.scale = 1 / 65536 if offsets.dtype == "int32" else 0
        return [self.data(shape, dtype, constant=0.75), offsets]

    def window(self, **more: int) -> dict[str, int]:
        return {"strideH": self.choice([1, 2]), "strideW": 1, "padding": self.choice([0, 1]), **more}

    def rarely(self, value: Any, usual: Any = 0) -> Any:
        return value if self.random() < 0.2 else usual


def strided_slice(d: Draw) -> Probe:
    bounds = [d.ints([0] * d.rank, 0), d.ints(d.shape, 0), d.ints([d.choice([1, 1, 1, 2])] * d.rank, 0)]
    masks = {"shrinkAxisMask": d.rarely(1), "beginMask": d.rarely(1), "endMask": d.rarely(3)}
    return Probe([d.data(), *bounds], "StridedSlice", masks)


def arg_extreme(d: Draw) -> Probe:
    index_type = d.rarely("int64", "int32")
    fields = {"outputType": getattr(schema.TensorType, index_type.upper())}
    return Probe([d.data(), d.ints(d.axis)], "ArgMax", fields, [index_type])


def resize(d: Draw, options: str) -> Probe:
    return Probe([d.data(d.image), d.ints([8, 8], 0)], options, {d.choice(["alignCorners", "halfPixelCenters"]): 1})


def paddings(d: Draw) -> list[Tensor]:
    return [d.data(), d.ints([[0, int(size > 1)] for size in d.shape])]


RECIPES: dict[str, Callable[[Draw], Probe]] = {
    """ABS CEIL COS ELU EXP FLOOR HARD_SWISH LOG LOGISTIC LOG_SOFTMAX NEG RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1
    ROUND RSQRT SIGN SIN SQRT SQUARE TANH ZEROS_LIKE""": lambda d: Probe([d.data()]),
    """ADD_N ATAN2 BITWISE_XOR FLOOR_DIV FLOOR_MOD MAXIMUM MINIMUM POW PRELU RIGHT_SHIFT SQUARED_DIFFERENCE
    STABLEHLO_REMAINDER STABLEHLO_SHIFT_LEFT""": lambda d: Probe(d.pair()),
    "EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL NOT_EQUAL": lambda d: Probe(d.pair(), output_types=["bool"]),
    "LOGICAL_AND LOGICAL_OR": lambda d: Probe([d.data(None, "bool"), d.data(d.broadcast(), "bool", 0.4)]),
    "LOGICAL_NOT": lambda d: Probe([d.data(None, "bool")]),
    "MEAN REDUCE_MAX REDUCE_MIN REDUCE_PROD SUM": lambda d: Probe(
        [d.data(), d.ints(d.rarely(d.axis, [d.axis]))], "Reducer", {"keepDims": d.choice([0, 1])}
    ),
    "REDUCE_ALL REDUCE_ANY": lambda d: Probe([d.data(None, "bool"), d.ints([d.axis])], "Reducer"),
    "AVERAGE_POOL_2D L2_POOL_2D MAX_POOL_2D": lambda d: Probe(
        [d.data(d.image)], "Pool2D", d.window(filterHeight=2, filterWidth=2)
    ),
    "SELECT SELECT_V2": lambda d: Probe([d.data(d.broadcast(), "bool"), *d.pair()], output_types=[d.dtype]),
    "ADD": lambda d: Probe(d.pair(), "Add"),
    "SUB": lambda d: Probe(d.pair(), "Sub"),
    "MUL": lambda d: Probe(d.pair(), "Mul"),
    "DIV": lambda d: Probe(d.pair(), "Div"),
    "ARG_MAX": arg_extreme,
    "BATCH_MATMUL": lambda d: Probe(
        [d.data([*d.shape[:-1], 4], constant=0.2), d.data([*d.rarely([], d.shape[:-2]), 4, 2], constant=0.5)],
        "BatchMatMul",
    ),
    "BITCAST": lambda d: Probe([d.data()], output_types=[d.choice(TYPES)]),
    "BROADCAST_TO": lambda d: Probe([d.data(d.broadcast()), d.ints(d.shape)]),
    "CAST": lambda d: Probe([d.data()], output_types=[d.choice(TYPES)]),
    "CONCATENATION": lambda d: Probe([d.data(), d.data(constant=0.3)], "Concatenation", {"axis": d.axis}),
    "CONV_2D": lambda d: Probe(
        [d.data(d.image), *d.weights([4, *[d.choice([1, 3])] * 2, d.rarely(2, 4)], 4)], "Conv2D", d.window()
    ),
    "CUMSUM": lambda d: Probe([d.data(), d.ints(d.axis)], "Cumsum", {"exclusive": d.rarely(1), "reverse": d.rarely(1)}),
    "DEPTHWISE_CONV_2D": lambda d: Probe(
        [d.data(d.image), *d.weights([1, 3, 3, 8], 8)],
        "DepthwiseConv2D",
        d.window(depthMultiplier=d.rarely(0, 2)),
    ),
    "DEPTH_TO_SPACE": lambda d: Probe([d.data(d.image)], "DepthToSpace", {"blockSize": d.rarely(1, 2)}),
    "DEQUANTIZE": lambda d: Probe([d.data(None, d.choice(["int8", "uint8", "int16"]), 0.4)], output_types=["float32"]),
    "DYNAMIC_UPDATE_SLICE": lambda d: Probe([d.data(), d.data(), d.data([d.rank], "int32", 0.3)]),
    "EMBEDDING_LOOKUP": lambda d: Probe([d.data([2], "int32"), d.data(constant=0.8)], output_types=["float32"]),
    "EXPAND_DIMS": lambda d: Probe([d.data(), d.ints(d.axis)]),
    "FULLY_CONNECTED": lambda d: Probe(
        [d.data([*d.shape[:-1], 4]), *d.weights([8, 4], 8)],
        "FullyConnected",
        {"keepNumDims": d.choice([0, 1])},
    ),
    "GATHER": lambda d: Probe(
        [d.data(constant=0.3), d.ints(d.choice([0, [0], [0, 0], [[0, 0]], [[0], [0]]]))],
        "Gather",
        {"axis": d.axis},
    ),
    "GATHER_ND": lambda d: Probe([d.data(), d.ints([[0]])]),
    "GELU": lambda d: Probe([d.data()], "Gelu", {"approximate": d.choice([0, 1])}),
    "LEAKY_RELU": lambda d: Probe([d.data()], "LeakyRelu", {"alpha": 0.1}),
    "MIRROR_PAD": lambda d: Probe(paddings(d), "MirrorPad", {"mode": d.rarely(1)}),
    "ONE_HOT": lambda d: Probe(
        [d.data(None, "int32"), d.ints(4, 0), d.data([], constant=0.9), d.data([], constant=0.9)],
        "OneHot",
        {"axis": d.rarely(d.axis, -1)},
        [d.dtype],
    ),
    "PACK": lambda d: Probe([d.data(), d.data(constant=0.3)], "Pack", {"valuesCount": 2, "axis": d.axis}),
    "PAD": lambda d: Probe(paddings(d)),
    "PADV2": lambda d: Probe([*paddings(d), d.data([], constant=0.8)]),
    "QUANTIZE": lambda d: Probe([d.data()], output_types=[d.choice(["int8", "uint8", "int16"])]),
    "RESHAPE": lambda d: Probe([d.data(), d.ints(d.choice([[-1], [1, *d.shape], d.shape[::-1]]), 0)]),
    "RESIZE_BILINEAR": lambda d: resize(d, "ResizeBilinear"),
    "RESIZE_NEAREST_NEIGHBOR": lambda d: resize(d, "ResizeNearestNeighbor"),
    "REVERSE_V2": lambda d: Probe([d.data(), d.ints([d.axis])]),
    "SLICE": lambda d: Probe([d.data(), d.ints([0] * d.rank, 0), d.ints(d.shape, 0)]),
    "SOFTMAX": lambda d: Probe([d.data()], "Softmax", {"beta": d.rarely(0.5, 1.0)}),
    "SPACE_TO_DEPTH": lambda d: Probe([d.data(d.image)], "SpaceToDepth", {"blockSize": d.rarely(1, 2)}),
    "SPLIT": lambda d: Probe([d.ints(d.axis, 0), d.data()], "Split", {"numSplits": 2}, [d.dtype] * 2),
    "SPLIT_V": lambda d: Probe(
        [d.data(), d.ints([1, -1]), d.ints(d.axis, 0)], "SplitV", {"numSplits": 2}, [d.dtype] * 2
    ),
    "SQUEEZE": lambda d: Probe([d.data()], "Squeeze"),
    "STRIDED_SLICE": strided_slice,
    "TILE": lambda d: Probe([d.data(), d.ints([2] * d.rank)]),
    "TOPK_V2": lambda d: Probe([d.data(), d.ints(1, 0)], output_types=[d.dtype, "int32"]),
    "TRANSPOSE": lambda d: Probe([d.data(), d.ints(d.sample(range(d.rank), d.rank), 0)]),
    "TRANSPOSE_CONV": lambda d: Probe(
        [d.ints(d.image, 0), d.data([4, 3, 3, 4], constant=0.8), d.data(d.image)],
        "TransposeConv",
        {"strideH": 1, "strideW": 1},
        [d.dtype],
    ),
    "UNPACK": lambda d: Probe([d.data([2, *d.shape[1:]])], "Unpack", {"num": 2}, [d.dtype] * 2),
}


@dataclass
class Node:
    op: str
    probe: Probe
    outputs: list[Tensor]
    version: int = 1


def serialize(nodes: list[Node]) -> bytes:
    read = [tensor for node in nodes for tensor in node.probe.inputs]
    written = [tensor for node in nodes for tensor in node.outputs]
    position = {tensor: index for index, tensor in enumerate(dict.fromkeys([*read, *written]))}
    buffers, tensors, operators = [schema.BufferT()], [], []
    codes: list[schema.OperatorCodeT] = []
    for tensor, index in position.items():
        data = None if tensor.data is None else np.frombuffer(tensor.data.tobytes(), np.uint8)
        buffers.append(schema.BufferT(data=data))
        scale = tensor.scale or (1 / 256 if tensor.dtype in ("int8", "uint8", "int16") else None)
        quantization = scale and schema.QuantizationParametersT(scale=[scale], zeroPoint=[0])
        element = getattr(schema.TensorType, tensor.dtype.upper())
        tensors.append(schema.TensorT(tensor.shape, element, index + 1, f"t{index}", quantization, hasRank=True))
        tensors[-1].shapeSignature = [-1, *tensor.shape[1:]] if tensor.is_free and tensor.shape else None
    for node in nodes:
        operands = ([position[tensor] for tensor in side] for side in (node.probe.inputs, node.outputs))
        operators.append(operator := schema.OperatorT(len(codes), *operands))
        if node.probe.options:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, f"{node.probe.options}Options")
            operator.builtinOptions = getattr(schema, f"{node.probe.options}OptionsT")(**node.probe.fields)
        code = getattr(schema.BuiltinOperator, node.op)
        codes.append(schema.OperatorCodeT(min(code, 127), version=node.version, builtinCode=code))
    inputs = sorted({position[tensor] for tensor in read if tensor.data is None and tensor not in written})
    outputs = [position[tensor] for tensor in written if tensor not in read]
    builder = flatbuffers.Builder()
    graph = schema.SubGraphT(tensors, inputs, outputs, operators, "main")
    builder.Finish(schema.ModelT(3, codes, [graph], buffers=buffers).Pack(builder), b"TFL3")
    return bytes(builder.Output())


def tangle(draw: random.Random) -> list[Node]:
    """A graph of ops that the GPU takes and ops that it does not, with half-precision weights and variables."""
    values, nodes = [Tensor("float32", [1, 4]) for _ in range(2)], []

    def add(op: str, probe: Probe, dtype: str = "float32") -> Tensor:
        nodes.append(Node(op, probe, [Tensor(dtype, [1, 4] if dtype == "float32" else [])]))
        return nodes[-1].outputs[0]

    for index in range(draw.randrange(6, 40)):
        first, second, odds = draw.choice(values[-4:]), draw.choice(values), draw.random()
        if odds < 0.2:
            values.append(add("LOG_SOFTMAX", Probe([first])))
            continue
        if odds < 0.4:
            second = add("DEQUANTIZE", Probe([Tensor("float16", [1, 4], np.ones(4, "float16"))]))
            nodes[-1].version = 3
            nodes.insert(draw.randrange(len(nodes)), nodes.pop())
        elif odds < 0.47:
            handle = add("VAR_HANDLE", Probe([], "VarHandle", {"sharedName": f"v{index}"}), "resource")
            nodes.append(Node("ASSIGN_VARIABLE", Probe([handle, second]), []))
            second = add("READ_VARIABLE", Probe([handle]))
        values.append(add("ADD", Probe([first, second], "Add")))
    return nodes


def with_open_sizes(draw: Draw, node: Node) -> list[Node]:
    """The op beside another, with its first axis free or its settings computed from constants, or both."""
    nodes, is_free = [Node("ABS", Probe([Tensor("float32", [1, 4])]), [Tensor("float32", [1, 4])])], draw.random() < 0.5
    for position, tensor in enumerate(node.probe.inputs):
        tensor.is_free = is_free and tensor.data is None
        if tensor.dtype == "int32" and tensor.data is not None and draw.random() < 0.5:
            op, neutral = draw.choice([("MUL", 1), ("ADD", 0)])
            node.probe.inputs[position] = Tensor("int32", tensor.shape)
            operands = [tensor, Tensor("int32", [], np.array(neutral, "int32"))]
            nodes.append(Node(op, Probe(operands, op.title()), [node.probe.inputs[position]]))
    for tensor in node.outputs:
        tensor.is_free = is_free
    return [*nodes, node]


def write_tflite_probe(folder: Path, op: str, recipe: Callable[[Draw], Probe], seed: str, opens_sizes: bool) -> None:
    """Runs in a process of its own, because a kernel may abort or hang on operands that it does not take."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    signal.alarm(5)
    draw = Draw(f"{op} {seed}")
    probe, version = recipe(draw), draw.choice([1, 1, 1, 2, 2, 3, 4, draw.randint(5, 14)])
    outputs = [Tensor(dtype, []) for dtype in probe.output_types or [probe.inputs[0].dtype]]
    if all(tensor.data is not None for tensor in probe.inputs) and op != "DEQUANTIZE":
        return
    with contextlib.suppress(RuntimeError, ValueError):
        interpreter = Interpreter(
            model_content=serialize([Node(op, probe, outputs, version)]),
            experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
        )
        interpreter.allocate_tensors()
        for detail in interpreter.get_input_details():
            interpreter.set_tensor(detail["index"], np.ones(detail["shape"], detail["dtype"]))
        interpreter.invoke()
        for tensor, detail in zip(outputs, interpreter.get_output_details(), strict=True):
            tensor.shape = detail["shape"].tolist()
        if all(all(tensor.shape) for tensor in outputs):
            node = Node(op, probe, outputs, version)
            nodes = with_open_sizes(draw, node) if opens_sizes else [node]
            (folder / f"{op}.{seed}.tflite").write_bytes(serialize(nodes))


def write_onnx_probes(folder: Path) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = collect_testcases()
    seen = set()
    for case in cases:
        graph = case.model.graph
        if len(graph.node) != 1 or graph.node[0].domain:
            continue
        types = tuple(value.type.tensor_type.elem_type for value in [*graph.input, *graph.output])
        for opset in [case.model.opset_import[0].version, *OLDER_OPSETS]:
            key = (graph.node[0].op_type, types, opset)
            case.model.opset_import[0].version = opset
            with contextlib.suppress(onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
                onnx.checker.check_model(case.model, full_check=True)
                if key not in seen:
                    seen.add(key)
                    onnx.save(case.model, folder / f"{case.name}.{opset}.onnx")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("format", choices=["tflite", "tflite-graphs", "tflite-sizes", "onnx"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--draws", type=int, default=24, help="TFLite graphs, or probes to try for each op")
    parser.add_argument("--seed", default="a")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    if args.format == "onnx":
        write_onnx_probes(args.folder)
        return
    if args.format == "tflite-graphs":
        for seed in (f"{args.seed}{draw}" for draw in range(args.draws)):
            (args.folder / f"graph.{seed}.tflite").write_bytes(serialize(tangle(random.Random(seed))))
        return
    for ops, recipe in RECIPES.items():
        for op, draw in ((op, draw) for op in ops.split() for draw in range(args.draws)):
            child = multiprocessing.get_context("fork").Process(
                target=write_tflite_probe,
                args=(args.folder, op, recipe, f"{args.seed}{draw}", args.format == "tflite-sizes"),
            )
            child.start()
            child.join()


if __name__ == "__main__":
    main()
