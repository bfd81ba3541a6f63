"""Systems."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from typing import Any

from . import _flags, _native

DEFAULT = _native.System.DEFAULT


class System:
    """A built-in system, a TOML file or another `System`, with the fields in `set` changed.

    Its pickle holds everything that the file extends.
    """

    _native: _native.System

    def __init__(self, source: Target = DEFAULT, *, set: Mapping[str, _flags.Value] | None = None) -> None:
        overrides = _flags.overrides(set)
        if isinstance(source, System):
            self._native = source._native.changed(overrides) if overrides else source._native
        else:
            self._native = _native.System.load(os.fspath(source), overrides)

    @classmethod
    def from_toml(cls, text: str) -> System:
        """Reads a system that is in no file. It can extend only built-in parts."""
        system = cls.__new__(cls)
        system._native = _native.System.from_toml(text)
        return system

    @property
    def name(self) -> str:
        return self._native.name()

    @property
    def devices(self) -> list[str]:
        """The host comes first."""
        return self._native.devices()

    def to_toml(self) -> str:
        """A file that stands alone."""
        return self._native.toml()

    def to_dict(self) -> dict[str, Any]:
        fields: dict[str, Any] = json.loads(self._native.json())
        return fields

    def __eq__(self, other: object) -> bool:
        return self._native == other._native if isinstance(other, System) else NotImplemented

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return f"<opsplit.System {self.name}: {', '.join(self.devices)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return System.from_toml, (self.to_toml(),)


Target = System | _flags.Path


def systems() -> list[dict[str, Any]]:
    """A record for each built-in system."""
    listings: list[dict[str, Any]] = json.loads(_native.System.catalogue())
    return listings


class Question:
    """A system and the keywords that say how to plan on it, as the extension reads them."""

    def __init__(self, system: Target, options: Mapping[str, Any]) -> None:
        rest = {keyword: value for keyword, value in options.items() if keyword not in _flags.Sizes.__annotations__}
        self.system = system._native if isinstance(system, System) else os.fspath(system)
        self.overrides = _flags.overrides(rest.pop("set", None))
        self.placement = rest.pop("placement", None)
        if self.placement is not None and (rest.get("policy") or rest.get("rate")):
            raise ValueError("'placement' cannot be used with 'policy' or 'rate'")
        self.flags = _flags.words(rest)
