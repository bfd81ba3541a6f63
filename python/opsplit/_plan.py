"""Plans."""

from __future__ import annotations

import json
import os
from typing import TYPE_CHECKING, Any

from . import _flags, _native
from ._data import Baselines, Exported, Op, Partition, Records, Transfer
from ._model import Model, Source, load, sizes_among
from ._result import Field, Result
from ._system import DEFAULT, Question, Target

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Plan(Result):
    """Where each op runs and what that costs, from `plan`. Its pickle holds neither the model nor the system."""

    _native: _native.Plan

    model = Field[dict[str, Any]]()
    system = Field[str]()
    devices = Field[Records]()
    deployment = Field[dict[str, Any] | None]()
    policy = Field[str]()
    predicted_ms = Field[float]()
    objective_ms = Field[float]()
    interval = Field[dict[str, Any] | None]()
    compute_ms = Field[float]()
    lower_bound_ms = Field[float]()
    optimal = Field[bool]()
    cost_sources = Field[list[str]]()
    baselines = Field[Baselines]()
    ops = Field[list[Op]]()
    partitions = Field[list[Partition]]()
    transfers = Field[list[Transfer]]()
    bodies = Field[list[dict[str, Any]]]()
    memory = Field[Records]()
    schedule = Field[dict[str, Any] | None]()
    rewrites = Field[list[dict[str, Any]]]()
    refusals = Field[Records]()
    exceeded_limits = Field[Records]()
    assumptions = Field[Records]()

    @staticmethod
    def from_json(text: str) -> Plan:
        return Plan(_native.Plan.from_json(text))

    @staticmethod
    def read(path: _flags.Path) -> Plan:
        """Reads what `save` or `opsplit plan -o plan.json` wrote."""
        os.stat(path)
        return Plan(_native.Plan.read(path))

    def records(self) -> Records:
        """A row for each op: where it runs, its `ms` there, and each device's `NAME_ms` and `NAME_refusal`."""
        return self._native.records()

    def text(self, *, ops: bool = False) -> str:
        """The command's summary, or with `ops` a line for every op as well."""
        return self._native.text(ops)

    def save(self, path: _flags.Path) -> None:
        """Writes the plan as .json, or its report as .html."""
        self._native.save(path)

    def __repr__(self) -> str:
        return f"<opsplit.Plan {self.model['name']} on {self.system}: {self.predicted_ms:.3g} ms>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Plan.from_json, (self.to_json(),)


def plan(model: Source, system: Target = DEFAULT, **options: Unpack[_flags.Options]) -> Plan:
    """Places a model's ops on a system's devices. Each keyword is the flag of `opsplit plan` with that name."""
    question = Question(system, options)
    return Plan(_native.Plan.make(load(model, **sizes_among(options))._native, question))


def export(model: Source, plan: Plan, path: _flags.Path, *, form: _flags.Form | None = None) -> Exported:
    """Writes the model as the plan partitions it: a .onnx, .tflite or .mlir file, or a folder for `form="split"`."""
    if not isinstance(model, Model):
        dim, shape, trips = (dict(plan.model.get("sizes", {}).get(kind, ())) for kind in ("dims", "shapes", "trips"))
        model = load(model, dim=dim, shape=shape, trips=trips, entry=plan.model["entry"])
    exported: Exported = json.loads(plan._native.export(model._native, path, _flags.words({"form": form})))
    return exported
