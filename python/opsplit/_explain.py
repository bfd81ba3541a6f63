"""Explanations and advice."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any, overload

from . import _flags
from ._data import Advice, Verdict
from ._model import Source
from ._plan import plan
from ._system import DEFAULT, Target

if TYPE_CHECKING:
    from typing_extensions import Unpack


class _Worded:
    def __init__(self, json: str, text: str) -> None:
        self._json, self._text = json, text
        vars(self).update(self.to_dict())

    def to_json(self) -> str:
        """What the command prints with `--json`."""
        return self._json

    def to_dict(self) -> dict[str, Any]:
        fields: dict[str, Any] = json.loads(self._json)
        return fields

    def __repr__(self) -> str:
        return self._text


class Explanation(_Worded):
    """Whether the accelerators are worth using, what they refuse, and what would save time."""

    plan_ms: float
    verdict: Verdict
    refusals: list[dict[str, Any]]
    stranded: list[int]
    unrefused_ms: float | None
    advice: list[Advice]
    scaling: list[dict[str, Any]]


class OpsExplanation(_Worded):
    """Why some ops are where they are, and what moving them would cost."""

    plan_ms: float
    selected: int
    ops: list[dict[str, Any]]
    together: list[dict[str, Any]]


@overload
def explain(
    model: Source, system: Target = ..., *, op: None = ..., **options: Unpack[_flags.Options]
) -> Explanation: ...
@overload
def explain(model: Source, system: Target = ..., *, op: str, **options: Unpack[_flags.Options]) -> OpsExplanation: ...
def explain(
    model: Source, system: Target = DEFAULT, *, op: str | None = None, **options: Unpack[_flags.Options]
) -> Explanation | OpsExplanation:
    """Plans, and explains the plan, or else the ops that `op` selects as a pin would."""
    kind = Explanation if op is None else OpsExplanation
    return kind(*plan(model, system, **options)._native.explain(op))
