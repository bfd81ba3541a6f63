"""Models."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Protocol

from . import _flags, _native

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Message(Protocol):
    """An `onnx.ModelProto`."""

    def SerializeToString(self) -> bytes: ...


class Model:
    """A model at fixed input sizes, from `load`. Its pickle holds the model's file, but no external data."""

    def __init__(self, native: _native.Model, sizes: list[str]) -> None:
        self._native = native
        self._sizes = sizes

    @property
    def name(self) -> str:
        return self._native.name()

    def inspect(self) -> dict[str, Any]:
        """What `opsplit inspect --json` prints. Its `types` and `operators` are flat records."""
        inspection: dict[str, Any] = json.loads(self._native.inspection())
        return inspection

    def __str__(self) -> str:
        return self._native.text()

    def __repr__(self) -> str:
        return f"<opsplit.Model {' '.join([self.name, *self._sizes])}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _loaded, ((self.name, self._native.data()), self._sizes)


Source = Model | _flags.Path | bytes | bytearray | memoryview | Message


def load(source: Source, *, name: str | None = None, **sizes: Unpack[_flags.Sizes]) -> Model:
    """Reads a model, but not its weights, and infers its shapes.

    `source` is a .tflite, .onnx or .mlir file, the bytes of one, or an `onnx.ModelProto`. It can also be a `Model`,
    whose sizes then hold unless they are given again. `name` stands for a model that has no file, and its extension
    gives the format.
    """
    if isinstance(source, Model) and not sizes and name is None:
        return source
    return _loaded(*locate(source, sizes, name))


def _loaded(where: _native.Input, sizes: list[str]) -> Model:
    return Model(_native.Model(where, sizes), sizes)


def sizes_among(options: Mapping[str, Any]) -> Any:
    return {keyword: value for keyword, value in options.items() if keyword in _flags.Sizes.__annotations__}


def locate(source: Source, sizes: Mapping[str, Any], name: str | None = None) -> tuple[_native.Input, list[str]]:
    """What the extension reads a model from, and the flags for its sizes."""
    words = _flags.words(sizes)
    if isinstance(source, (Model, str, os.PathLike)) and name is not None:
        raise TypeError("'name' is only for bytes and for an onnx.ModelProto")
    if isinstance(source, Model):
        return source._native, list({word.rpartition("=")[0]: word for word in source._sizes + words}.values())
    if isinstance(source, (str, os.PathLike)):
        os.stat(source)
        return source, words
    if isinstance(source, (bytes, bytearray, memoryview)):
        data = bytes(source)
    elif hasattr(source, "SerializeToString"):
        data = source.SerializeToString()
    else:
        raise TypeError(f"a model is a path, bytes or an onnx.ModelProto, not {type(source).__name__}")
    return (name or f"model.{_extension(data)}", data), words


def _extension(data: bytes) -> str:
    if data[4:8] == b"TFL3":
        return "tflite"
    # An ONNX model starts with the tag of its IR version, which no text does.
    return "onnx" if data.startswith(b"\x08") else "mlir"
