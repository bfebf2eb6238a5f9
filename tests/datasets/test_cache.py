"""The cache of indexes is never the reason for a wrong length."""

import errno
import os

import pytest

from recordkit import MXRecordDataset, TFRecordDataset
from tests.support.running import TESTDATA
from tests.support.shards import sound, write


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("RECORDKIT_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.mark.parametrize("writes", range(10))
def test_a_full_disk_costs_no_record(tmp_path, cache, monkeypatch, writes):
    for number in range(4):
        write(tmp_path / f"shards/{number}.tfrecord", sound(15))
    room, real_open = iter(range(writes)), open

    def open_on_a_full_disk(path, mode="r", **options):
        if mode == "ab" and str(path).startswith(str(cache)) and next(room, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")
        return real_open(path, mode, **options)

    monkeypatch.setattr("builtins.open", open_on_a_full_disk)
    assert len(TFRecordDataset(tmp_path / "shards")) == 60


@pytest.mark.parametrize("filling", [bytes, os.urandom])
def test_columns_that_were_written_over_are_rebuilt(cache, filling):
    def lengths():
        return len(TFRecordDataset(TESTDATA / "v1/shards")), MXRecordDataset(TESTDATA / "v1/pack").labels.tolist()

    lengths()
    for path in cache.rglob("*.int64"):
        status = path.stat()
        path.write_bytes(filling(status.st_size))
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert lengths() == (23, [0, 0, 1, 1, 2, 3])
