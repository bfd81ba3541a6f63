#!/usr/bin/env python3
"""Checks `opsplit explain` on real models: each flag that it prints must give the figure printed beside it.

That covers the advice, and the moves of the dearest op and of one refused op. DATA holds `corpus/`, with sizes in
`corpus/facts.json`, and `architectures/`.
"""

import argparse
import json
import math
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from placement_readback import Json, models, opsplit

SYSTEMS = {".onnx": ["laptop", "h100-ort", "tpu-v5e"], ".tflite": ["android-litert", "coral-pcie", "tpu-v5e"]}
QUICK = {"conformer_f32", "light_resnet50", "minilm_fused_q4.weightless", "movenet_lightning_int8"}


def figures(binary: Path, words: list[str | Path]) -> Iterator[tuple[str, list[str], float]]:
    """Each kind of figure, with its flags and its time."""
    for advice in opsplit(binary, "explain", *words)["advice"]:
        yield advice["kind"], advice["flags"], advice["after_ms"]
    ops: list[Json] = [op for op in opsplit(binary, "plan", *words)["ops"] if op["graph"] == 0 and op["device"]]
    dearest = max(ops, key=lambda op: op["cost_ms"][op["device"]])
    for op in [dearest, *[op for op in ops if "refused" in op][:1]]:
        for move in opsplit(binary, "explain", *words, f"index:{op['index']}")["ops"][0]["moves"]:
            if move["cost"]:
                yield "move", move["flags"], move["cost"]["after_ms"]


def tflite_models(data: Path) -> Iterator[tuple[Path, list[str]]]:
    facts = json.loads((data / "corpus/facts.json").read_text())
    for path in sorted((data / "corpus/tflite").glob("*.tflite")):
        resized = [i for i in facts[path.name]["inputs"] if i["subgraph"] == 0 and i["use_shape"] != i["shape"]]
        yield path, [f"--shape={i['name']}={'x'.join(map(str, i['use_shape']))}" for i in resized]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--all", action="store_true", help="every model on three systems, not a few on one")
    args = parser.parse_args()

    counts: Counter[str] = Counter()
    for path, sizes in [*models(args.data), *tflite_models(args.data)]:
        systems = SYSTEMS[path.suffix] if args.all else SYSTEMS[path.suffix][: int(path.stem in QUICK)]
        for system in systems:
            words: list[str | Path] = [path, *sizes, f"--system={system}"]
            counts["models on systems"] += 1
            for kind, flags, claimed_ms in figures(args.binary, words):
                if not flags:
                    counts[f"without a flag: {kind}"] += 1
                    continue
                planned_ms = opsplit(args.binary, "plan", *words, *flags)["predicted_ms"]
                agrees = math.isclose(planned_ms, claimed_ms, rel_tol=1e-9)
                counts[f"reproduced: {kind}" if agrees else "wrong"] += 1
                if not agrees:
                    print(f"{path.name} on {system}: {' '.join(flags)} gives {planned_ms} ms, not {claimed_ms}")
    for what, count in sorted(counts.items()):
        print(f"{count:5} {what}")
    return 1 if counts["wrong"] or not counts["reproduced: support"] else 0


if __name__ == "__main__":
    sys.exit(main())
