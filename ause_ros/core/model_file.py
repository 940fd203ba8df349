"""The description inside a model file, which can be read without torch."""

import json
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from ause_ros.core.errors import InputError

FORMAT = 1
KEY = "ause_ros"
SUFFIX = ".safetensors"


def read_description(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f"no model file {path}: `ause train` and `ause import` make one")
    try:
        with safe_open(path, "numpy") as file:
            description: dict[str, Any] = json.loads((file.metadata() or {})[KEY])
    except (SafetensorError, OSError, KeyError, ValueError) as error:
        raise InputError(
            f"{path} is not a whole ause_ros model file ({error}). "
            "A SalsaNext checkpoint goes through `ause import` first"
        ) from error
    if (version := description.pop("format")) != FORMAT:
        raise InputError(f"{path} has format {version}, but this release reads {FORMAT}: upgrade")
    return description
