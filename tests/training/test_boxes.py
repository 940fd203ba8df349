import numpy as np
import pytest

from ause_ros import InputError
from ause_ros.core.classes import ClassSet
from ause_ros.training.boxes import Boxes

CLASSES = ClassSet.load()
CLEAN = "scan,class,x,y,z,length,width,height,yaw\n"
CLEAN += "000007,Van,10,0,-0.5,4,2,2,1.5708\n000007,Cyclist,3,0,-0.5,2,1,2,0\n"
FROM_EXCEL = "\ufeff" + CLEAN.replace(",", ";").replace(".", ",").replace("00000", "").replace("\n", "\r\n")


@pytest.mark.parametrize("text", [CLEAN, FROM_EXCEL.replace("scan", "Scan ") + ";;;;;;;;\r\n"])
def test_points_in_a_turned_box_get_its_classes(tmp_path, text):
    (tmp_path / "boxes.csv").write_bytes(text.encode())
    boxes = Boxes(tmp_path / "boxes.csv", CLASSES)
    xyz = np.array([[10, 1.8, 0], [11.8, 0, 0], [10, 0, -1.49], [3.9, 0, 0]]).T
    found = [list(np.array(CLASSES.names)[row]) for row in boxes.members[boxes.labels("000007", xyz)]]
    assert found == [["car", "other-vehicle"], [], [], ["bicyclist"]]
    assert not boxes.labels("000008", xyz).any()


@pytest.mark.parametrize(
    ("old", "new", "cause"), [("Van", "Yacht", "class 'Yacht'"), ("1.5708", "n/a", "line 2")]
)
def test_a_bad_box_is_named(tmp_path, old, new, cause):
    (tmp_path / "boxes.csv").write_text(CLEAN.replace(old, new))
    with pytest.raises(InputError, match=cause):
        Boxes(tmp_path / "boxes.csv", CLASSES)
