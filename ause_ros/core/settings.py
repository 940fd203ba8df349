"""Typed settings, declared once. ROS parameters, YAML, options and the reference come from them."""

import difflib
import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import Field, dataclass, field, fields, replace
from typing import Any, TypeVar, get_args, get_origin

from ause_ros.core.errors import InputError

T = TypeVar("T")
S = TypeVar("S", bound="Settings")

_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


def setting(
    default: T, about: str, *, within: tuple[float, float] | None = None, choices: tuple[str, ...] = ()
) -> T:
    """Declare a field of a `Settings` class, with its help text and the values that it may take."""
    return field(default=default, metadata={"about": about, "within": within, "choices": choices})


@dataclass(frozen=True)
class Settings:
    """A group of settings, checked when it is made. Groups nest, and names join with dots."""

    def __post_init__(self) -> None:
        for spec in fields(self):
            if spec.metadata:
                object.__setattr__(self, spec.name, _checked(spec, getattr(self, spec.name)))

    def entries(self, prefix: str = "") -> Iterator[tuple[str, Field[Any], Any]]:
        """The dotted name, declaration and value of every setting."""
        for spec in fields(self):
            value = getattr(self, spec.name)
            if isinstance(value, Settings):
                yield from value.entries(f"{prefix}{spec.name}.")
            else:
                yield prefix + spec.name, spec, value

    def values(self) -> dict[str, Any]:
        """Every setting by its dotted name, as JSON and YAML can hold it."""
        return {n: list(v) if isinstance(v, tuple) else v for n, _, v in self.entries()}

    def updated(self: S, changes: Mapping[str, Any]) -> S:
        """A copy with `changes`, which may be nested, dotted or both."""
        changes, known = flattened(changes), list(self.values())
        for name in changes:
            if name not in known:
                near = difflib.get_close_matches(name, known, n=1)
                hint = f"did you mean {near[0]}?" if near else f"known are {', '.join(known)}"
                raise InputError(f"unknown setting {name!r}: {hint}")
        return self._with(changes, "")

    def _with(self: S, changes: Mapping[str, Any], prefix: str) -> S:
        new = {}
        for spec in fields(self):
            name, value = prefix + spec.name, getattr(self, spec.name)
            nested = isinstance(value, Settings)
            new[spec.name] = value._with(changes, f"{name}.") if nested else changes.get(name, value)
        try:
            return replace(self, **new)
        except InputError as error:
            raise InputError(f"{prefix}{error}") from None


def flattened(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested mappings as one mapping of dotted names."""
    flat = {}
    for key, value in tree.items():
        name = f"{prefix}{key}"
        flat.update(flattened(value, f"{name}.") if isinstance(value, Mapping) else {name: value})
    return flat


def _checked(spec: Field[Any], value: Any) -> Any:
    if get_origin(spec.type) is not tuple:
        return _scalar(spec, spec.type, value)
    kinds = get_args(spec.type)
    any_length = kinds[-1] is ...
    if (
        isinstance(value, str | bytes)
        or not isinstance(value, Collection)
        or not (any_length or len(value) == len(kinds))
    ):
        shape = "a list" if any_length else f"a list of {len(kinds)}"
        raise InputError(f"{spec.name} is {value!r}, but must be {shape}")
    return tuple(_scalar(spec, kinds[0], item) for item in value)


def _scalar(spec: Field[Any], kind: Any, given: Any) -> Any:
    def refusal(expected: str) -> InputError:
        return InputError(f"{spec.name} is {given!r}, but must be {expected}")

    value = given
    if kind in (int, float):
        try:  # YAML reads 1e-3 as text, and people write 1 for 1.0
            number = math.nan if isinstance(given, bool) else float(given)
        except (TypeError, ValueError, OverflowError):
            number = math.nan
        if math.isnan(number) or (kind is int and not number.is_integer()):
            raise refusal(_KINDS[kind])
        value = kind(number)
    elif not isinstance(given, kind):
        raise refusal(_KINDS[kind])
    within, choices = spec.metadata["within"], spec.metadata["choices"]
    if within and not within[0] <= value <= within[1]:
        raise refusal(f"from {within[0]} to {within[1]}")
    if choices and value not in choices:
        raise refusal(f"one of {', '.join(choices)}")
    return value
