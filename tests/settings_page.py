"""docs/settings.md, from the settings' declarations. `python -m tests.settings_page` writes it."""

import json
from pathlib import Path

from ause_ros.evaluation.settings import MonitorSettings
from ause_ros.ros.settings import SegmenterNodeSettings
from ause_ros.sources.settings import SourceSettings
from ause_ros.training.recipe import Recipe

PAGE = Path(__file__).parents[1] / "docs/settings.md"
INTRODUCTION = """# Settings

A setting has one name everywhere. `sensor.min_range` is a ROS parameter, a key in YAML (dotted or
nested) and the option `--sensor.min-range`. Lists on the command line take commas:
`--roi.range 0,30`. An unknown or out-of-range setting is an error that names it.

`python -m tests.settings_page` writes this page from the code, and a test keeps the two equal.
"""
GROUPS = {
    "Segmenter": (
        SegmenterNodeSettings(),
        "The last three are the node's alone. `latency_budget` can change while it runs.",
    ),
    "Monitor and evaluation": (
        MonitorSettings(),
        "The last six are the node's alone. `findings.*` can change while it runs.",
    ),
    "Sources": (SourceSettings(), "Options of every command that reads scans."),
    "Recipes": (
        Recipe(),
        "A recipe also takes the segmenter's `sensor.*`, and [`sources`](training.md#several-data-sets).",
    ),
}


def page():
    lines = [INTRODUCTION]
    for title, (settings, note) in GROUPS.items():
        lines += [f"## {title}\n\n{note}\n", "| Name | Default | Allowed | Meaning |", "|---|---|---|---|"]
        for name, spec, value in settings.entries():
            if title != "Recipes" or not name.startswith("sensor."):
                within = spec.metadata["within"]
                allowed = "{:g} to {:g}".format(*within) if within else ", ".join(spec.metadata["choices"])
                lines.append(f"| `{name}` | `{json.dumps(value)}` | {allowed} | {spec.metadata['about']} |")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
