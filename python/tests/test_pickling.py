import copy
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import dask_study
import onnx
import pandas
import pytest
from distributed import Client
from support import dense

import opsplit

SYSTEM = """version = 1
extends = "base.toml"
devices.gpu.memory.bandwidth = "900 GB/s"
"""


@pytest.fixture
def loaded() -> tuple[opsplit.Model, opsplit.System]:
    """A model with external data, and a system of two files. All are in `files`."""
    Path("files").mkdir()
    onnx.save(dense(), "files/dense.onnx", save_as_external_data=True, location="weights")
    Path("files/base.toml").write_text('version = 1\nextends = "laptop"')
    Path("files/mine.toml").write_text(SYSTEM)
    return opsplit.load("files/dense.onnx", dim={"rows": 4096}), opsplit.System("files/mine.toml")


def test_a_process_without_the_files_makes_the_same_plan(loaded: tuple[opsplit.Model, opsplit.System]) -> None:
    expected = opsplit.plan(*loaded)
    shutil.rmtree("files")
    script = """
import pickle, sys
model, system = pickle.load(sys.stdin.buffer)
import opsplit
pickle.dump(opsplit.plan(model, system), sys.stdout.buffer)
"""
    worker = subprocess.run([sys.executable, "-c", script], input=pickle.dumps(loaded), stdout=subprocess.PIPE)
    assert pickle.loads(worker.stdout) == expected


def test_an_export_says_that_a_copy_lacks_its_external_data(loaded: tuple[opsplit.Model, opsplit.System]) -> None:
    model, plan = loaded[0], opsplit.plan(*loaded)
    assert not any("absent" in note for note in opsplit.export(model, plan, "whole.onnx")["notes"])
    notes = opsplit.export(pickle.loads(pickle.dumps(model)), plan, "bare.onnx")["notes"]
    assert "the export needs the file `weights` beside it" in notes


def test_every_built_in_system_survives() -> None:
    for listed in opsplit.systems():
        system = opsplit.System(listed["name"])
        assert copy.deepcopy(system) == system


def test_a_plan_travels_without_its_model() -> None:
    data = pickle.dumps(opsplit.plan("dense.onnx", dim={"rows": 8}))
    assert len(data) < Path("dense.onnx").stat().st_size / 20


def test_the_dask_example_equals_one_sweep(loaded: tuple[opsplit.Model, opsplit.System]) -> None:
    whole = opsplit.sweep(*loaded, vary={"gpu.clock": dask_study.CLOCKS, **dask_study.GRID})
    shutil.rmtree("files")
    with Client(**dask_study.LOCAL) as client:
        points = dask_study.study(client, *loaded)
    assert points.predicted_ms.nunique() > 1
    pandas.testing.assert_frame_equal(points, pandas.DataFrame(whole.records()), check_like=True)
