"""Diagnostic statuses as plain data."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

Level = Literal["OK", "WARN", "STALE"]


@dataclass(frozen=True)
class Status:
    name: str
    level: Level
    message: str
    values: Mapping[str, Any]

    def texts(self) -> dict[str, str]:
        """The values as text. None becomes nan, which PlotJuggler and `float` both read."""
        return {key: _text(value) for key, value in self.values.items()}


def _text(value: Any) -> str:
    if value is None:
        return "nan"
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def health_status(node: str, values: Mapping[str, Any], warnings: Mapping[str, str]) -> Status:
    """A node's entry on /diagnostics. `warnings` are by kind."""
    details = {**values, **{f"warning.{kind}": message for kind, message in warnings.items()}}
    return Status(node, "WARN" if warnings else "OK", " | ".join(warnings.values()) or "ok", details)
