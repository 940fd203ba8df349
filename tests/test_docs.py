import re
from pathlib import Path
from xml.etree import ElementTree

import yaml

import ause_ros
from ause_ros.cli.main import COMMANDS
from ause_ros.evaluation.live import MonitorSettings
from ause_ros.ros.settings import SegmenterNodeSettings
from tests.settings_page import PAGE, page

ROOT = Path(__file__).parents[1]
REFERENCE = (ROOT / "docs/reference.md").read_text("utf-8")
TOPICS = (ROOT / "docs/rviz.md").read_text("utf-8")
NODES = "".join(file.read_text("utf-8") for file in (ROOT / "ause_ros/ros").glob("*.py"))


def test_the_settings_page_is_current():
    assert PAGE.read_text("utf-8") == page()


def test_the_reference_has_every_command_and_topic():
    assert set(re.findall(r"^\| `ause (\w+)", REFERENCE, re.MULTILINE)) == set(COMMANDS)
    assert set(re.findall(r"`(~/\w+)", TOPICS)) == set(re.findall(r'"(~/\w+)', NODES))


def test_the_parameter_file_holds_the_defaults():
    given = yaml.safe_load((ROOT / "config/params.yaml").read_text())
    for node, defaults in ("segmenter", SegmenterNodeSettings()), ("monitor", MonitorSettings()):
        assert defaults.updated(given[f"/**/{node}"]["ros__parameters"]) == defaults


def test_there_is_one_version():
    assert ElementTree.parse(ROOT / "package.xml").findtext("version") == ause_ros.__version__
    assert f'version="{ause_ros.__version__}"' in (ROOT / "setup.py").read_text()


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    links = [
        (file.parent / (name or file.name), anchor)
        for file in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"))
        for name, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", file.read_text("utf-8"))
    ]
    assert len(links) > 10
    assert [(file, at) for file, at in links if not file.exists() or (at and at not in anchors(file))] == []
