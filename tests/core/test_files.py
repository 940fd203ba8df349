import errno

import pytest

from ause_ros import InputError
from ause_ros.core.files import read_yaml, replacing

LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"a: [1, 2", "line 1"),
        (b"a: 2020-13-45", "month"),
        (b"a: !!int x", "invalid literal"),
        (b"a: !!bool x", "cannot read"),
        (b"a: 1\na: 2", "appears twice"),
        (b"a: \xff\x00", "not UTF-8"),
        (b"[" * 600, "nested too deeply"),
        (b"a: &a [*a]", "expands"),
        (LAUGHS.encode(), "expands"),
        (b"", "name: value"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damaged_yaml_is_named(tmp_path, content, cause):
    (tmp_path / "file.yaml").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_yaml(tmp_path / "file.yaml")


def test_a_full_disk_names_the_file_and_keeps_the_old_one(tmp_path):
    def write():
        with replacing(tmp_path / "report") as draft:
            draft.write_text("half")
            with open("/dev/full", "wb") as full:
                full.write(b"x")

    (tmp_path / "report").write_text("old")
    with pytest.raises(OSError, match=r"No space left on device: '.*/report'") as caught:
        write()
    assert caught.value.errno == errno.ENOSPC
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
