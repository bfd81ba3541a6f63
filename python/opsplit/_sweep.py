"""Sweeps."""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from . import _flags, _native
from ._data import Records
from ._model import Source, locate, sizes_among
from ._result import Field, Result
from ._system import DEFAULT, Question, Target

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Sweep(Result):
    """A plan's totals at each point of a grid, and what the grid shows, from `sweep`."""

    _native: _native.Sweep

    models = Field[list[str]]()
    systems = Field[list[str]]()
    objective = Field[str]()
    axes = Field[list[dict[str, Any]]]()
    cost = Field[str | None]()
    points = Field[list[dict[str, Any]]]()
    crossovers = Field[list[dict[str, Any]]]()
    rankings = Field[list[dict[str, Any]]]()
    fronts = Field[list[dict[str, Any]]]()

    def records(self) -> Records:
        """A row for each point, with the columns of the command's CSV."""
        columns, rows = json.loads(self._native.table())
        return [dict(zip(columns, row, strict=True)) for row in rows]

    def text(self, *, all: bool = False) -> str:
        """What the command prints."""
        return self._native.text(all)

    def save(self, path: _flags.Path) -> None:
        """Writes the points as .csv or .json, or their plots as .svg or .html."""
        self._native.save(path)

    def __repr__(self) -> str:
        return f"<opsplit.Sweep of {', '.join(self.models)} over {[axis['key'] for axis in self.axes]}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_json, (self.to_json(),)


def _from_json(text: str) -> Sweep:
    return Sweep(_native.Sweep.from_json(text))


def sweep(
    models: Source | Sequence[Source] | Mapping[str, Source],
    system: Target | Sequence[Target] = DEFAULT,
    *,
    vary: Mapping[str, str | Iterable[_flags.Value]] | None = None,
    cost: str | None = None,
    rank: bool = False,
    threads: int | None = None,
    progress: Callable[[int, int], object] | None = None,
    **options: Unpack[_flags.Options],
) -> Sweep:
    """Plans each model on each system, at each combination of the values in `vary`.

    `models` is one model, a list, a dict by name, or a study's .toml file. In `vary`, a key is one that `set` takes,
    `dim.NAME`, `shape.NAME`, `trips.OP` or `accelerators`; a string of values can hold ranges, as in `"1x..8x:x2"`.
    `progress` is called with the number of points that are done and their total.
    """
    if isinstance(models, (str, os.PathLike)) and os.fspath(models).lower().endswith(".toml"):
        if system != DEFAULT or vary or cost or rank or options.keys() - {"allow_programs"}:
            raise TypeError("a study's file takes only 'threads', 'progress' and 'allow_programs'")
        os.stat(models)
        return Sweep(_native.Sweep((models, options.get("allow_programs", False)), threads, progress))
    named = models.items() if isinstance(models, Mapping) else _told_apart(_listed(models))
    design = {
        "models": [(name, *locate(model, sizes_among(options))) for name, model in named],
        "questions": [Question(each, options) for each in _listed(system)],
        "vary": [(key, _values(key, values)) for key, values in _flags.pairs("vary", vary)],
        "cost": cost,
        "rank": rank,
    }
    return Sweep(_native.Sweep(design, threads, progress))


def _listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, (list, tuple)) else [given]


def _told_apart(models: list[Source]) -> list[tuple[str | None, Source]]:
    """Each with a name, if its own is also another's."""
    labels = [
        os.fspath(model) if isinstance(model, (str, os.PathLike)) else getattr(model, "name", "model")
        for model in models
    ]
    names, twins = Counter(map(os.path.basename, labels)), Counter(labels)
    return [
        (f"{label} #{number}" if twins[label] > 1 else label if names[os.path.basename(label)] > 1 else None, model)
        for number, (label, model) in enumerate(zip(labels, models, strict=True), 1)
    ]


def _values(key: str, values: str | Iterable[Any]) -> str | list[str]:
    spell: Callable[[Any], str] = _flags.shape if key.startswith("shape.") else _flags.literal
    return values if isinstance(values, str) else [spell(value) for value in values]
