"""Checks that `plan -o NAME.node-data.json` names the nodes that Model Explorer's own adapters make.

Every entry must find a node, and in each file the entries' op types must be those of the plan's ops, with their times.
"""

import argparse
import json
import logging
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import ai_edge_model_explorer_adapter as builtin
from model_explorer_onnx.main import ONNXAdapter

Labels = dict[str, dict[str, str]]


def labels(model: Path) -> Labels:
    """Each node's label, by the ids of its graph and itself."""
    if model.suffix == ".onnx":
        graphs = ONNXAdapter().convert(str(model), {"const_element_count_limit": 0})["graphs"]
        return {graph.id: {node.id: node.label for node in graph.nodes} for graph in graphs}
    convert = builtin.ConvertMlirToJson if model.suffix == ".mlir" else builtin.ConvertFlatbufferDirectlyToJson
    [collection] = json.loads(convert(builtin.VisualizeConfig(), str(model)))
    return {graph["id"]: {node["id"]: node["label"] for node in graph["nodes"]} for graph in collection["subgraphs"]}


def kind(name: str) -> str:
    """What the two spellings of an op type share: `tfl.conv_2d` and `CONV_2D` are both `conv2d`."""
    return re.split(r"[.:]", name)[-1].lower().replace("_", "").removeprefix("stablehlo")


def sizes(model: Path) -> list[str]:
    """The flags for an ONNX model's first case in the `facts.json` above its folder, if there is one."""
    facts = model.parents[1] / "facts.json"
    if model.suffix != ".onnx" or not facts.exists():
        return []
    shapes = json.loads(facts.read_text())[model.name]["cases"][0]["input_shapes"]
    return [f"--shape={name}={'x'.join(map(str, shape))}" for name, shape in shapes.items()]


def faults(binary: Path, model: Path, nodes: Labels, folder: Path) -> list[str]:
    overlay = folder / "plan.node-data.json"
    command = [str(binary), "plan", str(model), *sizes(model), "-o", str(overlay), "--json"]
    done = subprocess.run(command, capture_output=True, encoding="utf-8")
    if done.returncode:
        return [done.stderr]
    running = (op for op in json.loads(done.stdout)["ops"] if op["device"])
    planned = Counter((kind(op["type"]), int(op["cost_ms"][op["device"]] * 1e6 + 0.5)) for op in running)
    shown = Counter(
        (kind(nodes.get(graph, {}).get(node, f"no node {node} in {graph}")), round(result["value"] * 1e3))
        for graph, data in json.loads(overlay.read_text("utf-8")).items()
        for node, result in data["results"].items()
    )
    return [
        f"{count} of {entry} in the {side} only"
        for side, rest in (("plan", planned - shown), ("overlay", shown - planned))
        for entry, count in rest.items()
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=Path("target/release/opsplit"))
    parser.add_argument("folders", type=Path, nargs="+", help="searched for .tflite, .onnx and .mlir files")
    args = parser.parse_args()
    logging.disable(logging.WARNING)

    tally: Counter[str] = Counter()
    files = (file for folder in args.folders for file in sorted(folder.rglob("*")))
    with tempfile.TemporaryDirectory() as scratch:
        for model in (file for file in files if file.suffix in (".tflite", ".onnx", ".mlir")):
            try:
                nodes = labels(model)
            except Exception as error:
                print(f"{model.name}: Model Explorer cannot open it: {str(error)[:100]}")
                continue
            found = faults(args.bin, model, nodes, Path(scratch))
            tally["wrong" if found else model.suffix] += 1
            if found:
                print(f"{model.name}: {len(found)} differences, such as {found[:6]}")
    print(dict(tally))
    return int(tally["wrong"] > 0 or not all(tally[suffix] for suffix in (".tflite", ".onnx", ".mlir")))


if __name__ == "__main__":
    sys.exit(main())
