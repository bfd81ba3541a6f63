"""What results have in common. They stay in Rust, and each field becomes Python objects when it is first read."""

from __future__ import annotations

import json
from typing import Any, Generic, Protocol, TypeVar, overload

T = TypeVar("T")


class Native(Protocol):
    def json(self) -> str: ...
    def field(self, name: str) -> str: ...
    def html(self) -> str: ...
    def text(self, all: bool, /) -> str: ...


class Result:
    def __init__(self, native: Native) -> None:
        self._native = native

    def to_json(self) -> str:
        """What the command prints with `--json`."""
        return self._native.json()

    def to_dict(self) -> dict[str, Any]:
        fields: dict[str, Any] = json.loads(self.to_json())
        return fields

    def to_html(self) -> str:
        """The report, as a document that needs no other file."""
        return self._native.html()

    def _repr_html_(self) -> str:
        # Imported late, as it takes longer than a small plan.
        import html

        # The frame keeps the report's styles and scripts apart from the notebook's.
        style = "width: 100%; height: 40em; border: 0; resize: vertical"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(self.to_html())}"></iframe>'

    def __str__(self) -> str:
        return self._native.text(False)

    def __eq__(self, other: object) -> bool:
        return self._native == other._native if isinstance(other, Result) else NotImplemented


class Field(Generic[T]):
    """A member of the result's JSON. Changing its value changes nothing in the result."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    @overload
    def __get__(self, result: None, owner: type) -> Field[T]: ...
    @overload
    def __get__(self, result: Result, owner: type) -> T: ...
    def __get__(self, result: Result | None, owner: type) -> Any:
        if result is None:
            return self
        return result.__dict__.setdefault(self._name, json.loads(result._native.field(self._name)))
