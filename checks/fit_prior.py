"""Writes the multiples that fits of ONNX Runtime's CPU kernels start from.

Usage: fit_prior.py SYSTEM.toml

SYSTEM.toml is from `opsplit calibrate --runtime onnxruntime --devices cpu --threads 1`, on an idle machine.
"""

import sys
from pathlib import Path

import tomllib

PRIOR = Path(__file__).parent.parent / "studies/src/fit/onnxruntime-cpu.toml"
# One thread says nothing of these.
UNMEASURED = {"serial", "depth"}


def main(system: Path) -> None:
    cpu = tomllib.loads(system.read_text())["devices"]["cpu"]
    lines = [f"# From a calibration on one thread of an {cpu['description']}, by checks/fit_prior.py."]
    for name, terms in cpu["runtime"]["onnx"]["fitted"].items():
        multiples = (f"{term} = {float(f'{factor:.2g}')}" for term, factor in terms.items() if term not in UNMEASURED)
        lines.append(f'"{name}" = {{ {", ".join(multiples)} }}')
    PRIOR.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
