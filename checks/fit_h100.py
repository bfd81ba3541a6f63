"""Fits `h100-ort` to the H100 recordings, and checks the built-in file and its held-out errors.

Usage: fit_h100.py DATA [--bin opsplit] [--write] [--report FILE]

DATA holds `architectures/` and `h100/`. With --write the built-in file is replaced; build again afterwards.
"""

import argparse
import gzip
import json
import math
import re
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

import tomllib

BUILT_IN = Path(__file__).parent.parent / "targets/catalogue/systems/h100-ort.toml"
DESCRIPTION = "An NVIDIA H100 and four Xeon threads under ONNX Runtime with WebGPU, fitted to whole and split runs"
NOTE = "ONNX Runtime 1.32.0 with four threads and its WebGPU plugin 0.5.0 over Vulkan, on 20 networks."


def table(data: Path, folder: Path) -> Path:
    """The recorded runs, with each CPU run's profile unpacked beside them."""
    rows = [json.loads(line) for line in (data / "h100/runs.jsonl").read_text().splitlines()]
    for row in (row for row in rows if row["placement"] == "cpu"):
        sizes = "".join(f".{name}{size}" for name, size in row["dims"].items())
        row["profile"] = f"{row['model']}{sizes}.cpu.json"
        packed = data / "h100/profiles" / f"{row['profile']}.gz"
        (folder / row["profile"]).write_bytes(gzip.decompress(packed.read_bytes()))
    path = folder / "runs.jsonl"
    path.write_text("\n".join(map(json.dumps, rows)))
    return path


def regret(cases: list[dict[str, Any]], key: str) -> float:
    """How much slower the placement predicted fastest measures than the fastest, as a geometric mean."""
    placements = defaultdict(list)
    for case in cases:
        placements[case["name"]].append(case)
    ratios = [
        min(rivals, key=lambda case: case[key])["measured_ms"] / min(case["measured_ms"] for case in rivals)
        for rivals in placements.values()
    ]
    return statistics.geometric_mean(ratios) - 1


def same(ours: object, theirs: object) -> bool:
    """Equal, but for the last digits of figures, which differ between machines."""
    if isinstance(ours, dict) and isinstance(theirs, dict):
        return ours.keys() == theirs.keys() and all(same(ours[key], theirs[key]) for key in ours)
    a, b = (re.match(r"([\d.e-]+)( \S+)?$", str(value)) for value in (ours, theirs))
    if a and b:
        return a[2] == b[2] and math.isclose(float(a[1]), float(b[1]), rel_tol=0.02)
    return ours == theirs


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--bin", default="target/release/opsplit")
    parser.add_argument("--write", action="store_true")
    parser.add_argument("--report", type=Path, help="keep the fit's report, for plot_fit.py")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        output = BUILT_IN if args.write else folder / BUILT_IN.name
        command = [args.bin, "fit", table(args.data, folder), "--models", args.data / "architectures"]
        command += ["--system", "h100", "--description", DESCRIPTION, "--note", NOTE, "-o", output, "--json"]
        answer = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
        is_current = same(tomllib.loads(output.read_text()), tomllib.loads(BUILT_IN.read_text()))
    if args.report:
        args.report.write_text(answer)

    report = json.loads(answer)
    for stage in ("before", "fitted", "held_out"):
        errors, lost = report[stage], regret(report["cases"], f"{stage}_ms")
        print(f"{stage}: median {errors['median']:.1%}, p90 {errors['p90']:.1%}, regret {lost:.1%}")
    if not is_current:
        print(f"{BUILT_IN.name} is not what the fit makes; run this with --write")
    return int(not is_current or errors["median"] > 0.1 or errors["p90"] > 0.3 or lost > 0.03)


if __name__ == "__main__":
    sys.exit(main())
