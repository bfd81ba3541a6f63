"""Times the Python package beside the command, on a sweep and on plans, each with a row for every point or op.

Needs `cargo build --release`, `pip install . onnx`. It fails if Python takes over 10% longer than the command.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import onnx
from onnx import helper

MOST = 1.1
VARY = {
    "gpu.memory.bandwidth": "0.25x..8x:log25",
    "gpu.clock": "0.5x..2x:lin20",
    "links.gpu.bandwidth": "1x..16x:log20",
}
# Imports first, and then reports how long the rest took.
TIMED = "import opsplit, time\nstart = time.perf_counter()\nrows = {}\nprint(time.perf_counter() - start)"


def chain(ops: int, path: Path) -> Path:
    """Residual blocks, with an op that the GPU refuses after every 99."""
    nodes, recent = [], ["x", "x"]
    for op in range(ops):
        kind = "Softsign" if op % 100 == 99 else "Add" if op % 2 else "Tanh"
        nodes.append(helper.make_node(kind, recent if kind == "Add" else recent[1:], [f"t{op}"], f"op{op}"))
        recent = [recent[1], f"t{op}"]
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, 64, 512, 512]) for name in ("x", recent[1]))
    onnx.save(helper.make_model(helper.make_graph(nodes, "chain", [x], [y])), path)
    return path


def timed(command: list[str], output: int) -> tuple[float, bytes]:
    start = time.perf_counter()
    printed = subprocess.run(command, stdout=output, check=True).stdout
    return time.perf_counter() - start, printed


def compare(title: str, command: list[str], call: str, rounds: int) -> float:
    runs = []
    for _ in range(rounds):
        cli, _ = timed(command, subprocess.DEVNULL)
        process, inside = timed([sys.executable, "-c", TIMED.format(call)], subprocess.PIPE)
        runs.append((cli, float(inside), process))
    cli, call_s, process = (statistics.median(column) for column in zip(*runs, strict=True))
    print(
        f"{title:34}{cli * 1e3:10.1f}{call_s * 1e3:10.1f}{call_s / cli:7.2f}{process * 1e3:10.1f}{process / cli:7.2f}"
    )
    return call_s / cli


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", default="target/release/opsplit")
    parser.add_argument("--model", default="examples/keypoints.tflite", help="to sweep; its sizes must be fixed")
    parser.add_argument("--ops", type=int, default=200_000, help="of the large model")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()

    print(f"Medians of {args.rounds} alternating runs on {os.cpu_count()} cores, in ms")
    print(f"{'':34}{'command':>10}{'call':>10}{'ratio':>7}{'process':>10}{'ratio':>7}")
    with tempfile.TemporaryDirectory() as folder:
        large = str(chain(args.ops, Path(folder, "chain.onnx")))
        flags = [f"--vary={key}={values}" for key, values in VARY.items()]
        cases = {
            "sweep, 10,000 points": (
                ["sweep", args.model, *flags, "--csv"],
                f"sweep({args.model!r}, vary={VARY}).records()",
            ),
            "plan of that model": (["plan", args.model, "--json"], f"plan({args.model!r}).records()"),
            f"plan of {args.ops:,} ops": (["plan", large, "--json"], f"plan({large!r}).records()"),
        }
        ratios = [
            compare(title, [args.bin, *words], f"opsplit.{call}", args.rounds) for title, (words, call) in cases.items()
        ]
    return int(max(ratios) > MOST)


if __name__ == "__main__":
    sys.exit(main())
