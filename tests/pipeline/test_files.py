import pytest

from franchise import InputError
from franchise.pipeline.files import replacing


def write(path, text, folder, fail=False):
    with replacing(path) as draft:
        if folder:
            draft.mkdir()
        (draft / "part" if folder else draft).write_text(text)
        if fail:
            raise OSError(28, "full")


@pytest.mark.parametrize("folder", [False, True])
def test_a_failed_write_leaves_what_was_there_and_a_whole_one_replaces_it(tmp_path, folder):
    path = tmp_path / "result"
    content = path / "part" if folder else path
    write(path, "old", folder)
    with pytest.raises(InputError, match="result: cannot be written: No space left"):
        write(path, "half", folder, fail=True)
    assert content.read_text() == "old"
    write(path, "new", folder)
    assert content.read_text() == "new"
    assert list(tmp_path.iterdir()) == [path]
