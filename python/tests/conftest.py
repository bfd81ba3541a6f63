"""Small models, in a scratch folder that each test runs in."""

import shutil
from pathlib import Path

import onnx
import pytest
from support import ROOT, dense


@pytest.fixture(autouse=True)
def folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    shutil.copy(ROOT / "examples/keypoints.tflite", tmp_path)
    onnx.save(dense(), tmp_path / "dense.onnx")
    monkeypatch.chdir(tmp_path)
    return tmp_path
