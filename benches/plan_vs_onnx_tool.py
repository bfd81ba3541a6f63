"""Times a whole `opsplit plan` process beside onnx-tool's profile, on MiniLM with its weights.

Needs a release build and `pip install onnx-tool huggingface_hub`. The model is downloaded unless --model names it.
"""

import argparse
import os
import statistics
import sys

from timing import measure

SEQUENCE = 128
PROFILE = f"""
import sys, numpy, onnx_tool
names = ("input_ids", "attention_mask", "token_type_ids")
onnx_tool.model_profile(sys.argv[1], {{name: numpy.ones((1, {SEQUENCE}), numpy.int64) for name in names}})
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", default="target/release/opsplit")
    parser.add_argument("--model")
    parser.add_argument("--rounds", type=int, default=9)
    options = parser.parse_args()
    if options.model is None:
        from huggingface_hub import hf_hub_download

        options.model = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")

    sizes = ["--dim", "batch_size=1", "--dim", f"sequence_length={SEQUENCE}"]
    commands = {
        "opsplit plan": [options.bin, "plan", options.model, *sizes],
        "onnx-tool": [sys.executable, "-c", PROFILE, options.model],
    }
    rounds = [{name: measure(command) for name, command in commands.items()} for _ in range(options.rounds)]
    median = {name: statistics.median(runs[name].wall_seconds for runs in rounds) for name in commands}
    print(f"model: {os.path.getsize(options.model) / 1e6:.0f} MB; medians of {options.rounds} alternating runs")
    for name in commands:
        print(f"{name:14}{median[name] * 1e3:8.1f} ms{max(runs[name].megabytes for runs in rounds):8.1f} MB")
    print(f"opsplit is {median['onnx-tool'] / median['opsplit plan']:.0f}x faster")


if __name__ == "__main__":
    main()
