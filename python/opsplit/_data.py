"""The dicts that results hold. They are the command's JSON, which `opsplit schema` describes in full."""

from typing import Any, Literal, TypedDict

# Flat, with the same keys in every row, as `pandas.DataFrame` takes them.
Records = list[dict[str, Any]]


class _Op(TypedDict):
    graph: int
    index: int
    name: str
    type: str
    state: Literal["runs", "folded", "unreached"]
    device: str | None
    cost_ms: dict[str, float | None]


class Op(_Op, total=False):
    pinned: bool
    refused: dict[str, str]
    needs_rewrites: dict[str, list[str]]
    fused_with: int
    usage: dict[str, Any]


class Partition(TypedDict):
    name: str
    device: str
    inference_type: str
    cost_ms: float
    launch_ms: float
    ops: list[int]
    inputs: list[str]
    outputs: list[str]


Transfer = TypedDict(
    "Transfer", {"tensor": str, "from": str, "to": str, "bytes": int, "cost_ms": float, "before": int | None}
)


class Baselines(TypedDict):
    best_ms: float | None
    host_ms: float | None
    runtime_ms: float | None


class Verdict(TypedDict):
    kind: Literal["stay_on_host", "split", "offload"]
    text: str
    best_ms: float
    host_ms: float | None
    runtime_ms: float | None


class Advice(TypedDict):
    kind: str
    text: str
    caveat: str | None
    before_ms: float
    after_ms: float
    saved_ms: float
    subjects: list[str]
    flags: list[str]


class Exported(TypedDict):
    path: str
    form: str
    predicted_ms: float
    session_option: str | None
    manifest: dict[str, Any] | None
    notes: list[str]
