import pytest

from ethobot_core.errors import InputError
from ethobot_core.io.files import cached_until_changed


def test_cache_is_invalidated_when_the_file_changes(tmp_path):
    file, reads = tmp_path / "model", []

    @cached_until_changed
    def read_repeated(path, repeat_count):
        reads.append(path)
        return path.read_text() * repeat_count

    file.write_text("a")
    assert (read_repeated(file, 1), read_repeated(file, 1), read_repeated(file, 2), len(reads)) == (
        "a",
        "a",
        "aa",
        2,
    )
    file.write_text("bc")
    assert read_repeated(file, 1) == "bc"
    file.unlink()
    with pytest.raises(InputError, match="no such file"):
        read_repeated(file, 1)
