"""Keywords as the command's flags, which the command's own parser then checks."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypedDict

Path = str | os.PathLike[str]
Form = Literal["annotated", "outlined", "split"]
Value = str | float | bool | Sequence[str | float]


class Sizes(TypedDict, total=False):
    """The keywords that fix a model's sizes."""

    dim: Mapping[str, int]
    shape: Mapping[str, Sequence[int]]
    trips: Mapping[str, int]
    entry: str | None


class Options(Sizes, total=False):
    """Those, and the keywords that say how to plan. Each is the flag of `opsplit plan` with that name."""

    set: Mapping[str, Value]
    pin: Mapping[str, str]
    policy: str | None
    placement: Sequence[str] | None
    objective: Literal["latency", "overlap", "throughput"] | None
    accelerators: int | None
    rate: float | None
    form: Form | None
    profile: Path | None
    device_attr: str | None
    ignore_annotations: bool
    no_rewrites: bool
    allow_programs: bool


def words(keywords: Mapping[str, Any]) -> list[str]:
    found = []
    for keyword, value in keywords.items():
        flag = "--" + keyword.replace("_", "-")
        if value is True:
            found.append(flag)
        elif keyword in ("dim", "shape", "trips", "pin"):
            spell = shape if keyword == "shape" else str
            found += [f"{flag}={name}={spell(each)}" for name, each in pairs(keyword, value)]
        elif value is not None and value is not False:
            found.append(f"{flag}={os.fspath(value) if isinstance(value, os.PathLike) else value}")
    return found


def pairs(keyword: str, value: Mapping[str, Any] | None) -> Iterable[tuple[str, Any]]:
    if value is not None and not isinstance(value, Mapping):
        raise TypeError(f"'{keyword}' takes a dict, not {type(value).__name__}")
    return (value or {}).items()


def shape(sizes: Iterable[int] | str) -> str:
    return sizes if isinstance(sizes, str) else "x".join(map(str, sizes))


def overrides(fields: Mapping[str, Value] | None) -> list[str]:
    return [f"{key}={literal(value)}" for key, value in pairs("set", fields)]


def literal(value: Value) -> str:
    """As `--set` takes it."""
    if isinstance(value, (list, tuple)):
        return json.dumps(value, ensure_ascii=False)
    return str(value).lower() if isinstance(value, bool) else str(value)
