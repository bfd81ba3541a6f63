import os
import pickle
from pathlib import Path
from typing import Any

import onnx
import pytest
from support import command, dense, printed

import opsplit

MLIR = b"""func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = stablehlo.add %x, %x : tensor<4xf32>
  return %0 : tensor<4xf32>
}"""


def test_a_path_bytes_and_a_proto_are_the_same_model() -> None:
    data = Path("dense.onnx").read_bytes()
    expected = command("inspect dense.onnx --dim rows=8")
    for path in ("dense.onnx", Path("dense.onnx")):
        assert opsplit.load(path, dim={"rows": 8}).inspect() == expected
    for source in (data, bytearray(data), memoryview(data), dense()):
        assert opsplit.load(source, name="dense.onnx", dim={"rows": 8}).inspect() == expected
    assert str(opsplit.load("dense.onnx", dim={"rows": 8})) == printed("inspect dense.onnx --dim rows=8")


def test_bytes_say_which_format_they_are() -> None:
    assert opsplit.load(Path("keypoints.tflite").read_bytes()).name == "model.tflite"
    assert opsplit.load(dense(), shape={"x": (1, 2, 256)}).name == "model.onnx"
    assert opsplit.load(MLIR).name == "model.mlir"


def test_a_model_keeps_the_sizes_that_are_not_given_again() -> None:
    model = opsplit.load("dense.onnx", dim={"batch": 2, "rows": 8})
    resized = opsplit.load(model, dim={"rows": 5})
    assert [each.inspect()["tensors"]["y"]["shape"] for each in (model, resized)] == [[2, 8, 256], [2, 5, 256]]


@pytest.mark.parametrize(
    ("source", "keywords", "error", "message"),
    [
        ("absent.onnx", {}, FileNotFoundError, "absent.onnx"),
        (".", {}, opsplit.ModelError, "directory"),
        (b"", {}, opsplit.ModelError, "empty"),
        (b"\x08\x0a\x3a\xff", {}, opsplit.ModelError, "model.onnx: the file is truncated"),
        (MLIR, {"name": "model.pt"}, opsplit.ModelError, "must end in"),
        (3, {}, TypeError, "not int"),
        ("dense.onnx", {}, opsplit.ModelError, "--dim rows="),
        ("dense.onnx", {"dim": {"rows": -1}}, ValueError, "`-1` is not a whole number"),
        ("dense.onnx", {"dim": {"rows": 1.5}}, ValueError, "`1.5` is not a whole number"),
        ("dense.onnx", {"dim": 8}, TypeError, "'dim' takes a dict"),
        ("dense.onnx", {"dims": {"rows": 8}}, TypeError, "unexpected keyword 'dims'; did you mean 'dim'"),
        ("dense.onnx", {"name": "other.onnx"}, TypeError, "only for bytes"),
    ],
)
def test_bad_input_raises(source: Any, keywords: dict[str, Any], error: type[Exception], message: str) -> None:
    with pytest.raises(error, match=message) as caught:
        opsplit.load(source, **keywords)
    assert repr(pickle.loads(pickle.dumps(caught.value))) == repr(caught.value)


@pytest.mark.skipif(os.name == "nt", reason="Windows refuses to cut a mapped file")
def test_a_file_that_is_saved_over_is_an_error_and_no_crash() -> None:
    model = opsplit.load("dense.onnx", dim={"rows": 8})
    onnx.save(onnx.ModelProto(), "dense.onnx")
    for use in (opsplit.plan, pickle.dumps, str):
        with pytest.raises(opsplit.ModelError, match="has changed since it was loaded"):
            use(model)
