"""Compares `opsplit plan --policy runtime` with what the real runtimes do.

TFLite files go to LiteRT's WebGPU accelerator, which logs how many ops it takes. ONNX files go to ONNX Runtime's
WebGPU plugin, which says where each node went. A software Vulkan driver is enough, since nothing is run.
"""

import argparse
import json
import multiprocessing
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

os.environ.update(ORT_DISABLE_TELEMETRY="1", ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER="1")

import onnx
import onnxruntime
import onnxruntime_ep_webgpu as webgpu
from ai_edge_litert.compiled_model import CompiledModel
from ai_edge_litert.hardware_accelerator import HardwareAccelerator
from ai_edge_litert.options import Options

# Placement does not depend on the size of a free dimension, but a model may fit only one of these.
FREE_SIZES = (64, 512)
LITERT_COMPILES = "Initializing WebGPU"
LITERT_GIVES_UP = "only supports static-sized tensors"

Json = Any


class NoPlanError(Exception):
    """opsplit refused the model."""


def log_of(task: Callable[[], None], last_line: str) -> str:
    """What a child process writes, up to the line that settles the matter. Runtimes abort on some models."""
    reader, writer = os.pipe()

    def child() -> None:
        os.dup2(writer, 1)
        os.dup2(writer, 2)
        task()

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    os.close(writer)
    lines = []
    with os.fdopen(reader, errors="replace") as pipe:
        for line in pipe:
            lines.append(line)
            if re.search(last_line, line):
                break
        process.kill()
    process.join()
    return "".join(lines)


def ask_litert(path: Path) -> Json:
    """How many ops of the first subgraph go to the GPU, and why others do not. None if it does not load."""
    options = Options(hardware_accelerators=HardwareAccelerator.GPU | HardwareAccelerator.CPU)
    log = log_of(
        lambda: CompiledModel.from_file(str(path), options=options),
        f"^\\w+ operations will run|{LITERT_COMPILES}|{LITERT_GIVES_UP}",
    )
    if LITERT_GIVES_UP in log:
        return {"on_gpu": 0, "refused": [LITERT_GIVES_UP]}
    if found := re.search(r"by GPU delegate:\n(.*)\n(No|\d+) operations will run on the GPU", log, re.DOTALL):
        return {"on_gpu": 0 if found[2] == "No" else int(found[2]), "refused": found[1].splitlines()}
    return {"on_gpu": "all"} if LITERT_COMPILES in log else None


def ask_onnxruntime(path: Path) -> Json:
    """Whether each node, after basic optimisation, is on the GPU. None if the model does not load."""

    def task() -> None:
        onnxruntime.register_execution_provider_library("webgpu", webgpu.get_library_path())
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
        options.add_session_config_entry("session.disable_prepacking", "1")
        devices = [device for device in onnxruntime.get_ep_devices() if device.ep_name == webgpu.get_ep_name()]
        options.add_provider_for_devices(devices[:1], {})
        session = onnxruntime.InferenceSession(path, options, enable_fallback=False)
        parts = session.get_provider_graph_assignment_info()
        nodes = {node.name: part.ep_name == webgpu.get_ep_name() for part in parts for node in part.get_nodes()}
        print("\nPLACED", json.dumps(nodes), flush=True)

    found = re.search("^PLACED (.*)", log_of(task, "^PLACED"), re.MULTILINE)
    return json.loads(found[1]) if found else None


def loadable_copy(path: Path, folder: Path) -> Path:
    """The ONNX model with each node named and absent weights as zeros."""
    model = onnx.load(path, load_external_data=False)
    for index, node in enumerate(model.graph.node):
        node.name = f"n{index}n"
    for tensor in filter(onnx.external_data_helper.uses_external_data, model.graph.initializer):
        info = onnx.external_data_helper.ExternalDataInfo(tensor)
        source, target = path.parent / info.location, folder / Path(info.location).name
        if source.exists() and not target.exists():
            shutil.copy(source, target)
        with target.open("ab") as file:
            file.truncate(max(file.tell(), (info.offset or 0) + (info.length or 0)))
    onnx.save(model, folder / path.name)
    return folder / path.name


def shape_flags(path: Path, free_size: int) -> list[str]:
    model = onnx.load(path, load_external_data=False)
    flags, weights = [], {tensor.name for tensor in model.graph.initializer}
    for value in model.graph.input:
        sizes = [dim.dim_value if dim.HasField("dim_value") else -1 for dim in value.type.tensor_type.shape.dim]
        if min(sizes, default=0) < 0 and value.name not in weights:
            sizes = [size if size >= 0 else free_size if axis else 1 for axis, size in enumerate(sizes)]
            flags += ["--shape", f"{value.name}={'x'.join(map(str, sizes))}"]
    return flags


def planned_ops(binary: Path, path: Path, system: str) -> list[Json]:
    for size in FREE_SIZES:
        flags = shape_flags(path, size) if path.suffix == ".onnx" else []
        command = [str(binary), "plan", str(path), "--system", system, "--policy", "runtime", "--json"]
        run = subprocess.run([*command, *flags], capture_output=True, text=True, check=False)
        if run.returncode == 0:
            return [op for op in json.loads(run.stdout)["ops"] if op["graph"] == 0]
    raise NoPlanError(run.stderr.strip())


def compare_litert(ops: list[Json], real: Json) -> str:
    gpu, cpu, folded = (sum(op["device"] == device for op in ops) for device in ("gpu", "cpu", None))
    # LiteRT counts ops that a plan folds into weights among its own.
    agrees = cpu == 0 if real["on_gpu"] == "all" else gpu <= real["on_gpu"] <= gpu + folded
    return "" if agrees else f"{gpu} on the gpu, {cpu} on the cpu and {folded} folded; LiteRT: {real}"


def compare_onnxruntime(ops: list[Json], real: dict[str, bool]) -> str:
    """Looks at the nodes that both keep. One whose layout was changed has a suffix to its name."""
    on_gpu: dict[int, bool] = {}
    for name, is_on_gpu in real.items():
        if found := re.match(r"n(\d+)n(_token_\d+)?$", name):
            on_gpu[int(found[1])] = is_on_gpu
    if len(ops) == 1 and real:
        on_gpu = {0: all(real.values())}
    kept = [op for op in ops if op["device"] and op["index"] in on_gpu]
    wrong = [op for op in kept if (op["device"] == "gpu") != on_gpu[op["index"]]]
    shown = ", ".join(f"{op['type']} {op['index']} on the {op['device']}" for op in wrong[:8])
    return f"{len(wrong)} of {len(kept)} nodes differ: {shown}" if wrong else ""


def compare(binary: Path, path: Path, answers: dict[str, Json]) -> str | None:
    """How the plan differs from the runtime's choice, or None if that is not known."""

    def answer(ask: Callable[[Path], Json], file: Path) -> Json:
        if str(path) not in answers:
            answers[str(path)] = ask(file)
        return answers[str(path)]

    if path.suffix == ".tflite":
        real = answer(ask_litert, path)
        return real and compare_litert(planned_ops(binary, path, "android-litert"), real)
    with tempfile.TemporaryDirectory() as folder:
        copy = loadable_copy(path, Path(folder))
        real = answer(ask_onnxruntime, copy)
        return compare_onnxruntime(planned_ops(binary, copy, "laptop"), real) if real else None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("folders", type=Path, nargs="+", help="searched for .tflite and .onnx files")
    parser.add_argument("--answers", type=Path, help="keeps the runtimes' answers between runs")
    parser.add_argument("--at-least", type=float, default=0.9, help="the share of each folder that must agree")
    args = parser.parse_args()
    answers = json.loads(args.answers.read_text()) if args.answers and args.answers.exists() else {}
    passed = True
    for folder in args.folders:
        paths = sorted(path for path in folder.rglob("*") if path.suffix in (".tflite", ".onnx"))
        compared = agreed = 0
        for path in paths:
            try:
                difference = compare(args.binary, path, answers)
            except NoPlanError as error:
                difference = f"no plan: {error}"
            compared += difference is not None
            agreed += difference == ""
            if difference:
                print(f"  {path.name}: {difference}", flush=True)
        print(f"{folder}: {agreed} of {compared} agree; no answer from the runtime on {len(paths) - compared} more")
        passed &= agreed >= args.at_least * compared > 0
        if args.answers:
            args.answers.write_text(json.dumps(answers))
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
