"""report.html, in a real browser."""

import base64
import shutil
from dataclasses import replace

import numpy as np
import pytest

from ause_ros.evaluation.evaluator import Evaluator
from ause_ros.evaluation.result import Result
from ause_ros.evaluation.settings import EvaluationSettings
from ause_ros.report.advice import advice
from ause_ros.report.document import document
from ause_ros.report.folder import write_report
from tests.conftest import missing
from tests.findings.drives import CLASSES, Block, drive_of
from tests.scenes import cloud_of, predictions_of

BLOCKS = [
    Block((10, 6, 0), "car", "truck"),
    Block((14, 6, 0), "car", "truck", wrong_in=range(3)),
    Block((5, -6, 0), "pole", "trunk", wrong_in=range(9)),
    *(Block((x, -3, -1), "road", "road") for x in (5, 8, 11, 14, 17)),
    Block((80, 0, -1), "road", "terrain", wrong_in=range(10)),
]


def result_of(blocks, **settings):
    evaluator = Evaluator(EvaluationSettings().updated(settings))
    for number, (scan, points) in enumerate(drive_of(blocks)):
        xyz, stamp = points.xyz.T, number * 10**9
        predictions = predictions_of(xyz, CLASSES.id_of_index[points.predicted], 0.05, stamp)
        if settings.get("promise"):
            predictions = replace(
                predictions, fields={**predictions.fields, "trusted": np.ones(len(xyz), np.uint8)}
            )
        labels = cloud_of(xyz, stamp, label=CLASSES.id_of_index[points.truth])
        evaluator(replace(scan, stamp=stamp, number=number, key=number + 1), predictions, labels)
    return evaluator.result


@pytest.fixture(scope="module")
def browser():
    program, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (program and driver):
        missing("needs chromium and chromedriver")
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = program
    for argument in (
        "--headless",
        "--no-sandbox",
        "--disable-dev-shm-usage",
        "--host-resolver-rules=MAP * ~NOTFOUND",
    ):
        options.add_argument(argument)
    options.add_argument("--window-size=1200,900")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as opened:
        yield opened


def open_page(browser, result, folder):
    write_report(result, folder)
    browser.get((folder / "report.html").as_uri())
    assert browser.get_log("browser") == []
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0
    return browser.find_element("tag name", "body").text


def shown(browser, attribute):
    cards = browser.find_elements("css selector", "#cards figure")
    return [card.get_attribute(f"data-{attribute}") for card in cards if card.is_displayed()]


def choose(browser, name, value):
    browser.find_element("css selector", f"select[name={name}] option[value='{value}']").click()


def test_findings_can_be_sorted_filtered_and_reached_from_the_map(browser, tmp_path):
    open_page(browser, result_of(BLOCKS), tmp_path)
    assert shown(browser, "rank") == ["1", "2", "3", "4"]
    choose(browser, "order", "pair")
    assert shown(browser, "pair") == ["car → truck", "car → truck", "pole → trunk", "road → terrain"]
    choose(browser, "order", "scans")
    assert shown(browser, "scans") == ["12", "10", "9", "3"]
    choose(browser, "pair", "car → truck")
    assert shown(browser, "scans") == ["12", "3"]
    assert browser.find_element("name", "shown").text == "2 of 4 shown"

    pole = browser.find_element("css selector", "[data-pair='pole → trunk']")
    browser.find_element("css selector", f".map a[href='#{pole.get_attribute('id')}']").click()
    assert pole.is_displayed()
    pictures = pole.find_elements("tag name", "img")
    assert [picture.get_attribute("alt").split(",")[0] for picture in pictures][2:] == [
        "range view: uncertainty",
        "from above",
        "from the side",
    ]
    assert all(picture.get_property("naturalWidth") for picture in pictures)
    assert base64.b64decode(browser.print_page()).startswith(b"%PDF")


def test_nothing_is_cut_off_on_paper(browser, tmp_path):
    open_page(browser, result_of(BLOCKS), tmp_path)
    a4 = {"width": 688, "height": 1000, "deviceScaleFactor": 1, "mobile": False}  # less its margins
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", a4)
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": "print"})
    width = browser.execute_script("return document.documentElement.scrollWidth")
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": ""})
    browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
    assert width <= a4["width"]


def test_the_verdict_says_where_the_model_can_be_trusted():
    # Of 108 views of blocks, 34 are wrong. Road is right in all 60 near views, and in 2 of 12 far ones.
    found = advice(document(result_of(BLOCKS)))
    assert found.headline == (
        "The model gives 69% of the labelled points the right class. "
        "It is reliable for 1 of the 6 classes that could be judged."
    )
    assert found.grades["reliable"] == ["road (up to 20 m)"]
    assert found.grades["unreliable"][:2] == ["car", "pole"]
    assert "check the 4 findings" in found.steps[0]


def test_a_broken_promise_is_in_the_verdict(browser, tmp_path):
    open_page(browser, result_of(BLOCKS, promise=0.95), tmp_path)
    verdict = browser.find_element("id", "verdict").text
    assert "not kept for truck: promised 95%, getting 0%" in verdict
    assert "not kept for road" not in verdict
    assert "Run ause calibrate again" in verdict


def test_labels_alone_and_no_labels_claim_no_ause(browser, tmp_path):
    empty = dict.fromkeys(("fields.predictive", "fields.model", "fields.data", "fields.confidence"), "")
    text = open_page(browser, result_of(BLOCKS, **empty), tmp_path / "alone")
    assert ("labels alone" in text, "skill" in text, len(shown(browser, "rank"))) == (True, False, 4)
    text = open_page(browser, Result.empty(CLASSES, EvaluationSettings()), tmp_path / "none")
    assert text.count("No labelled point was scored") == 1


def test_findings_of_format_1_show(browser, released, tmp_path):
    result = Result.load(released / "3f78cdb/result")
    assert "There are no poses" in open_page(browser, result, tmp_path)
    assert len(browser.find_elements("css selector", "#cards img")) == 3 * len(result.findings) > 0
