import csv
from dataclasses import replace

import pytest

from ause_ros.core.errors import InputError
from ause_ros.findings.worklist import read_verdicts, write_worklist
from tests.findings.drives import Block, audit_of, drive_of

SAVED = {
    "clean": b"id,verdict,x,y,z\nF-1,label,1.5,-2,0\nF-2,,0,0,0\n",
    "semicolons": b"\xef\xbb\xbfID;Verdict;X;Y;Z\r\nF-2;;0;0;0\r\nF-1;label;1,5;-2;0\r\n;;;;\r\n",
    "tabs and other columns": b"z\ty\tx\tnote\t verdict \tid\n0\t-2\t1.5\tgepr\xfcft\t label \tF-1\n",
    "two lists joined": b'Week 3\n\nid,verdict,x,y,z\n"F-1","label",1.5,-2,0\nid,verdict,x,y,z\nF-1,LABEL',
}


@pytest.fixture(scope="module")
def findings():
    return audit_of(
        drive_of([Block((10, 6, 0), "car", "truck"), Block((5, -6, 0), "pole", "trunk")], 3)
    ).findings()


def rows_of(file):
    with file.open(encoding="utf-8-sig", newline="") as lines:
        return list(csv.DictReader(lines))


@pytest.mark.parametrize("form", SAVED)
def test_verdicts_as_spreadsheets_save_them(form, tmp_path):
    (tmp_path / "v.csv").write_bytes(SAVED[form])
    assert [(v.id, v.verdict, v.place) for v in read_verdicts(tmp_path / "v.csv")] == [
        ("F-1", "label", (1.5, -2, 0))
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"id,verdict\nF-1,label\nf-1,model\n", "'label' in line 2 and 'model' in line 3"),
        (b"id,verdict\n,label\n", "line 2: the verdict 'label' has no id"),
        (b'id,verdict,note\nF-1,label,"open\nF-2,model,\n', "cannot read"),
        (b"PK\x03\x04 a workbook", "saved as CSV UTF-8"),
    ],
)
def test_unclear_verdicts_are_refused(content, message, tmp_path):
    (tmp_path / "v.csv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_verdicts(tmp_path / "v.csv")


def test_writing_again_keeps_all_that_people_entered(findings, tmp_path):
    file, (first, second) = tmp_path / "findings.csv", findings
    file.write_text(
        f"id;verdict;note\n{first.id.lower()};label;=1+1\nF-gone;model;\nF-idle;;\n{second.id};;ask Ö\n",
        "utf-8",
    )
    for _ in range(2):
        write_worklist(findings, file)
        assert [(row["id"], row["verdict"], row["note"]) for row in rows_of(file)] == [
            (first.id, "label", "'=1+1"),
            (second.id, "", "ask Ö"),
            ("F-gone", "model", ""),
        ]
    assert list(tmp_path.iterdir()) == [file]


def test_a_verdict_does_not_pass_to_another_drives_finding(findings, tmp_path):
    file, first = tmp_path / "findings.csv", findings[0]
    file.write_text(f"id,verdict,x,y,z\n{first.id},label,300,6,0\n")
    write_worklist([first], file)
    assert [(row["id"], row["verdict"]) for row in rows_of(file)] == [
        (first.id, ""),
        (f"{first.id} earlier", "label"),
    ]


@pytest.mark.parametrize("content", [b"PK\x03\x04 a workbook", SAVED["tabs and other columns"]])
def test_a_list_that_cannot_be_read_whole_is_kept(findings, content, tmp_path):
    (tmp_path / "findings.csv").write_bytes(content)
    write_worklist(findings, tmp_path / "findings.csv")
    assert (tmp_path / "findings.1.csv").read_bytes() == content


def test_names_stay_text(findings, tmp_path):
    write_worklist(
        [replace(findings[0], truth="=cmd()", place_low=(-3, 0, 0), place_high=(-1, 0, 0))],
        tmp_path / "f.csv",
    )
    assert [(row["truth"], row["x"]) for row in rows_of(tmp_path / "f.csv")] == [("'=cmd()", "-2.00")]
