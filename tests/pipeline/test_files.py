import errno
import os

import numpy  # noqa: F401, for its BLAS
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from franchise import InputError
from franchise.pipeline.blas import one_blas_thread
from franchise.pipeline.errors import InputWarning
from franchise.pipeline.files import replacing
from franchise.pipeline.locks import locked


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


def test_a_link_stays_and_a_private_file_stays_private(tmp_path):
    write(target := tmp_path / "target", "old", folder=False)
    target.chmod(0o600)
    (link := tmp_path / "link").symlink_to("target")
    write(link, "new", folder=False)
    assert (link.is_symlink(), target.read_text(), target.stat().st_mode & 0o777) == (
        True,
        "new",
        0o600,
    )


def test_a_pipe_is_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with pytest.raises(InputError, match="a device or a pipe"):
        write(pipe, "new", folder=False)
    assert pipe.is_fifo()


@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK])
def test_without_flock_a_lock_warns_and_still_holds(tmp_path, monkeypatch, number):
    def no_flock(*_):
        raise OSError(number, "no flock")

    monkeypatch.setattr("fcntl.flock", no_flock)
    with (
        pytest.warns(InputWarning, match="has no flock"),
        locked(tmp_path / "lock", tmp_path),
        pytest.raises(InputError, match="another run"),
        locked(tmp_path / "lock", tmp_path, wait=0),
    ):
        pass


def test_blas_gets_its_threads_back_when_the_last_of_several_fits_ends():
    def threads():
        return {one["num_threads"] for one in threadpool_info() if one["user_api"] == "blas"}

    with threadpool_limits(2):
        first, second = one_blas_thread(), one_blas_thread()
        first.__enter__(), second.__enter__()
        first.__exit__(None, None, None)
        assert threads() == {1}
        second.__exit__(None, None, None)
        assert threads() == {2}
