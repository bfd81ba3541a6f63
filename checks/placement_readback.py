#!/usr/bin/env python3
"""Checks that ONNX Runtime puts nodes where opsplit's plans say, by the runtime's own read-back.

Each model is loaded, and not run, under four plans: the best one, everything on the GPU, a random placement, and
`--policy runtime`, which is loaded without labels. A software Vulkan driver is enough.

Models keep their free sizes, as they are exported and usually loaded, unless `--sizes fixed` is given.

DATA holds `corpus/onnx/*.onnx`, with sizes in `corpus/facts.json`, and `architectures/*.onnx`, each with sizes in a
`.cases.json` beside it.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

REQUIRED_SHARE = 0.99
# The share is of a whole set, so the sample keeps the corpus but for the model with gigabytes of weights.
TOO_LARGE = "phi4_mini_2layer"
SAMPLED_ARCHITECTURES = {"conv_lstm_ocr", "shufflenet_v2_x1_0"}

Json = Any


class FailedError(Exception):
    """opsplit ended with an error."""


def models(data: Path) -> list[tuple[Path, list[str]]]:
    """Each model that ONNX Runtime has the ops for, with the flags that fix its sizes."""
    found = []
    facts = json.loads((data / "corpus/facts.json").read_text())
    for path in sorted((data / "corpus/onnx").glob("*.onnx")):
        if "not a registered function/op" not in facts[path.name]["runs"].get("error", ""):
            shapes = facts[path.name]["cases"][0]["input_shapes"]
            found.append((path, [f"--shape={name}={'x'.join(map(str, shape))}" for name, shape in shapes.items()]))
    for path in sorted((data / "architectures").glob("*.onnx")):
        dims = json.loads(path.with_suffix(".cases.json").read_text())[0]
        found.append((path, [f"--dim={name}={size}" for name, size in dims.items()]))
    return found


def opsplit(binary: Path, *words: str | Path) -> Json:
    run = subprocess.run([binary, *words, "--json"], capture_output=True, text=True, check=False)
    if run.returncode:
        raise FailedError(run.stderr.strip())
    return json.loads(run.stdout)


def random_placement(plan: Json) -> list[str]:
    """Stretches of about five ops, so that cuts fall inside fusions as well as between them."""
    rng, device, devices = random.Random(plan["model"]["name"]), "gpu", []
    for _ in (op for op in plan["ops"] if op["graph"] == 0):
        if rng.random() < 0.2:
            device = "cpu" if device == "gpu" else "gpu"
        devices.append(device)
    return devices


def read_back(binary: Path, path: Path, flags: list[str], policy: str, sizes: str) -> Json:
    with tempfile.TemporaryDirectory() as folder:
        choice = f"--policy={policy}"
        if policy == "random":
            placement = Path(folder, "placement.json")
            placement.write_text(json.dumps(random_placement(opsplit(binary, "plan", path, *flags))))
            choice = f"--placement={placement}"
        fixed = ["--fix-sizes"] if sizes == "fixed" else []
        return opsplit(binary, "run", path, *flags, choice, *fixed, "--no-run", "--allow-software-gpu")["placement"]


def describe(mismatches: list[Json]) -> str:
    kinds = Counter((wrong["type"], wrong["planned"] or "folded", wrong["actual"]) for wrong in mismatches)
    return ", ".join(f"{count} {op} {planned}->{actual}" for (op, planned, actual), count in kinds.most_common(8))


def main() -> int:
    policies = ["optimal", "only:gpu", "random", "runtime"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", type=Path)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--all", action="store_true", help="every model, not the sample")
    parser.add_argument("--model", action="append", help="only this model, named without .onnx")
    parser.add_argument("--policy", action="append", choices=policies)
    parser.add_argument("--sizes", choices=["fixed", "free"], default="free")
    args = parser.parse_args()

    corpus = {path.stem for path in (args.data / "corpus" / "onnx").glob("*.onnx")} - {TOO_LARGE}
    wanted = args.model or corpus | SAMPLED_ARCHITECTURES
    totals: dict[tuple[str, str], Counter[str]] = {}
    untraced: Counter[str] = Counter()
    passed = True
    for path, flags in (model for model in models(args.data) if args.all or model[0].stem in wanted):
        for policy in args.policy or policies:
            try:
                found = read_back(args.binary, path, flags, policy, args.sizes)
            except FailedError as error:
                print(f"  {path.name}, {policy}: {error}", flush=True)
                passed = False
                continue
            total = totals.setdefault((path.relative_to(args.data).parts[0], policy), Counter())
            total.update(agreeing=found["agreeing"], compared=found["compared"], models=1)
            untraced.update(found["untraced"])
            if found["mismatches"]:
                counts = f"{found['agreeing']} of {found['compared']}"
                print(f"  {path.name}, {policy}: {counts}; {describe(found['mismatches'])}", flush=True)

    for (folder, policy), total in totals.items():
        share = total["agreeing"] / max(total["compared"], 1)
        counts = f"{total['agreeing']} of {total['compared']} nodes in {total['models']} models"
        print(f"{folder}, {policy}: {share:.2%} as planned, {counts}")
        passed &= share >= REQUIRED_SHARE
    print("Nodes without a source op:", ", ".join(f"{count} {op}" for op, count in untraced.most_common()))
    return 0 if passed and totals else 1


if __name__ == "__main__":
    sys.exit(main())
