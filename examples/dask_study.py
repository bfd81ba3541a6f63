"""Spreads a study over a Dask cluster, with a sweep for each clock rate.

    pip install distributed pandas
    python examples/dask_study.py examples/keypoints.tflite [--scheduler ADDRESS]

Without an address it starts workers on this machine. Workers need opsplit, but neither the model's nor the system's
files: both travel as pickles.
"""

import argparse

import pandas
from distributed import Client

import opsplit

CLOCKS = ["0.5x", "1x", "1.5x", "2x"]
GRID = {"gpu.memory.bandwidth": "0.25x..8x:x2", "links.gpu.bandwidth": "1x..16x:x2"}
LOCAL = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}


def part(clock: str, model: opsplit.Model, system: opsplit.System) -> opsplit.Sweep:
    # Dask decides how many tasks run at once.
    return opsplit.sweep(model, system, vary={"gpu.clock": [clock], **GRID}, threads=1)


def study(client: Client, model: opsplit.Model, system: opsplit.System) -> pandas.DataFrame:
    # The model is sent once to each worker, and not with every task.
    sent = client.scatter(model, broadcast=True)
    sweeps = client.gather(client.map(part, CLOCKS, model=sent, system=system))
    return pandas.DataFrame([row for sweep in sweeps for row in sweep.records()])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("--system", default="android-litert")
    parser.add_argument("--scheduler", metavar="ADDRESS")
    args = parser.parse_args()

    model, system = opsplit.load(args.model), opsplit.System(args.system)
    with Client(args.scheduler) if args.scheduler else Client(**LOCAL) as client:
        points = study(client, model, system)
    print(points.pivot_table("predicted_ms", "gpu.memory.bandwidth", "gpu.clock", aggfunc="min").round(2))


if __name__ == "__main__":
    main()
