"""Class files in the form of semantic-kitti.yaml, which RELLIS-3D and SemanticPOSS use too."""

from collections.abc import Mapping
from typing import Any

from ause_ros.core.errors import InputError

_GREY = [128, 128, 128]


def as_class_set(content: Mapping[str, Any]) -> dict[str, Any]:
    """The same classes as `ClassSet.from_dict` takes them, in the order of their training indices."""
    index_of, names, bgr, inverse = (
        _by_number(content, key) for key in ("learning_map", "labels", "color_map", "learning_map_inv")
    )
    ignores = _by_number(content, "learning_ignore") if "learning_ignore" in content else {0: True}
    if odd := [value for value in (*index_of.values(), *inverse.values()) if type(value) is not int]:
        raise InputError(f"`learning_map` and its inverse must give whole numbers, not {odd[0]!r}")
    if odd := [value for value in ignores.values() if value not in (True, False)]:
        raise InputError(f"`learning_ignore` must give true or false, not {odd[0]!r}")
    classes = {}
    for index in sorted({index for index in index_of.values() if not ignores.get(index)}):
        ids = [id_ for id_ in sorted(index_of) if index_of[id_] == index]
        named_by = inverse.get(index, ids[0])
        ids.sort(key=lambda id_: id_ != named_by)
        if not isinstance(name := names.get(named_by), str) or name in classes:
            raise InputError(f"`labels` must give id {named_by} a name of its own, not {name!r}")
        colour = bgr.get(named_by, _GREY)
        classes[name] = {"ids": ids, "colour": colour[::-1] if isinstance(colour, list) else colour}
    return {"ignored": [id_ for id_ in sorted(index_of) if ignores.get(index_of[id_])], "classes": classes}


def _by_number(content: Mapping[str, Any], key: str) -> dict[int, Any]:
    table = content.get(key, {})
    if not isinstance(table, dict) or not all(str(number).isdecimal() for number in table):
        raise InputError(f"`{key}` must hold `number: value` lines")
    return {int(number): unquoted(value) if key != "labels" else value for number, value in table.items()}


def unquoted(value: Any) -> Any:
    """10 for "10". Anything else stays as it is."""
    return int(value) if isinstance(value, str) and value.isdecimal() else value
