"""The file is read with the `mcap` package, and decoded by the definitions that it holds itself."""

import subprocess
import sys
from collections import defaultdict

import numpy as np
import pytest
import yaml
from mcap.reader import make_reader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from ause_ros.core.cloud import Cloud
from tests.display.viewer import standing, texts
from tests.scenes import points_of, read_report, write_sequence

WITHOUT_ROS = """
import sys
sys.modules.update(dict.fromkeys(["rclpy", "cv2", "sensor_msgs", "std_msgs", "visualization_msgs"]))
from ause_ros.cli.main import main
main()
"""


def read(file):
    store, heard = get_typestore(Stores.EMPTY), defaultdict(list)
    with file.open("rb") as stream:
        reader = make_reader(stream, validate_crcs=True)
        for schema in reader.get_summary().schemas.values():
            store.register(get_types_from_msg(schema.data.decode(), schema.name))
        for schema, channel, message in reader.iter_messages():
            heard[channel.topic].append(store.deserialize_cdr(message.data, schema.name))
    return heard


@pytest.fixture(scope="module")
def out(street, tmp_path_factory):
    folder = write_sequence(street[:3], tmp_path_factory.mktemp("recorded") / "drive")
    (folder / "poses.txt").write_text("".join(f"1 0 0 {x} 0 1 0 0 0 0 1 0\n" for x in range(3)))
    (folder / "calib.txt").write_text("Tr: 1 0 0 0 0 1 0 0 0 0 1 0\n")
    command = [sys.executable, "-c", WITHOUT_ROS, "evaluate", folder, "--out", folder.parent, "--record"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return folder.parent


def test_it_holds_the_segmenters_results_and_the_reports_figures(out, street, segmenter):
    heard, report = read(out / "replay.mcap"), read_report(out)
    result = segmenter(points_of(street[2]))
    last = Cloud.from_message(heard["/segmenter/uncertainty"][2])
    assert np.mean(last.field("label") == result.label) > 0.999
    image = heard["/segmenter/image/semantic"][2]
    assert (image.height, image.width, len(image.data)) == (
        *result.view.owner.shape,
        3 * result.view.owner.size,
    )
    overall = {pair.key: pair.value for pair in heard["/monitor/ause"][-1].status[-1].values}
    assert float(overall["ause_predictive"]) == pytest.approx(report["all"]["ause"]["predictive"], rel=1e-5)
    assert texts(heard["/monitor/scoreboard"], "title")[0].startswith("3 scans: AUSE")
    assert [message.transforms[0].transform.translation.x for message in heard["/tf"]] == [0, 1, 2]
    assert {marker.header.frame_id for marker in standing(heard["/monitor/drive_findings"])} == {"map"}


def test_it_feeds_every_display_that_the_rviz_config_opens_with(out, request):
    config = yaml.safe_load((request.config.rootpath / "config/ause.rviz").read_text())
    displays = [display for display in config["Visualization Manager"]["Displays"] if display["Enabled"]]
    heard = read(out / "replay.mcap")
    for display in displays:
        kind = heard[display["Topic"]["Value"]][0].__msgtype__
        assert kind.rpartition("/")[2] == display["Class"].rpartition("/")[2]
