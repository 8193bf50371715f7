import pytest

from yolokit.core.errors import YolokitError
from yolokit.core.files import atomic_path, read_bytes, safe_name
from yolokit.core.parallel import ordered_map
from yolokit.core.text import read_text


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    target = tmp_path / "kept.txt"
    target.write_text("old")
    with (
        pytest.raises(YolokitError, match=r"kept\.txt.*No space"),
        atomic_path(target) as temporary,
    ):
        temporary.write_text("half")
        raise OSError(28, "No space left on device")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_file_past_its_limit_is_refused(tmp_path):
    (tmp_path / "big").write_bytes(bytes(101))
    with pytest.raises(YolokitError, match="limit"):
        read_bytes(tmp_path / "big", 100)


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Speed limit (45km/h)", "Speed limit (45km_h)"),
        ("..", "_"),
        ("猫", "猫"),
        ("NUL", "_NUL"),
        ("../a", "_a"),
    ],
)
def test_safe_names(text, name):
    assert safe_name(text) == name


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_text_as_windows_saves_it(tmp_path, encoding):
    (tmp_path / "names").write_bytes("人\r\n自行车\r\n".encode(encoding))
    assert read_text(tmp_path / "names").splitlines() == ["人", "自行车"]


def test_ordered_map_keeps_order_and_reads_little_ahead():
    taken = []
    results = ordered_map(lambda n: n * n, (taken.append(n) or n for n in range(1000)), workers=3)
    assert [next(results) for _ in range(20)] == [n * n for n in range(20)]
    assert len(taken) <= 26
