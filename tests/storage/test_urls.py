"""Web servers, and fsspec's chained URLs."""

import datetime
import itertools
import ntpath
import shutil
import types

import fsspec
import psutil
import pytest

from recordkit import MXRecordDataset, audit, coco2tfrecord, storage
from recordkit.core.errors import RecordkitError, StorageError
from recordkit.tfrecord import read_records
from tests.support.running import SHAPES, TESTDATA, cli
from tests.support.servers import WebServer

SHARD = "tensorflow/shapes.tfrecord"
RECORDS = list(read_records(TESTDATA / SHARD))


@pytest.fixture
def web():
    server = WebServer(TESTDATA)
    yield server
    server.stop()


@pytest.mark.parametrize("lack", ["has_length", "has_ranges"])
def test_a_server_without_lengths_or_ranges_is_read(web, lack):
    setattr(web, lack, False)
    assert list(read_records(f"{web.url}/{SHARD}")) == RECORDS
    assert audit(f"{web.url}/{SHARD}").records == len(RECORDS)
    assert len(list(MXRecordDataset(f"{web.url}/v1/pack/train.rec"))) == 6


def test_a_busy_server_is_asked_again(web):
    requests = itertools.count()
    web.refusal = lambda environ: 503 if next(requests) < 3 else None
    assert list(read_records(f"{web.url}/{SHARD}")) == RECORDS


def test_a_refusal_is_named(web):
    web.refusal = lambda environ: 403
    assert "403" in cli("audit", f"{web.url}/{SHARD}", status=2).stderr


def test_a_signed_url_opens_its_one_file(web):
    web.refusal = lambda environ: (
        None if environ["REQUEST_URI"].endswith((".rec?sig=a/b", ".tfrecord?sig=a/b")) else 403
    )
    assert audit(f"{web.url}/{SHARD}?sig=a/b").records == len(RECORDS)
    assert len(MXRecordDataset(f"{web.url}/v1/pack/train.rec?sig=a/b")) == 6


def test_chained_urls_mean_what_they_mean_to_fsspec(web, tmp_path, out):
    archive = shutil.make_archive(tmp_path / "x", "zip", SHAPES.parent)
    assert coco2tfrecord(f"zip://{SHAPES.name}::{archive}", out).written == 23
    assert audit(f"simplecache::{web.url}/{SHARD}").records == len(RECORDS)
    assert "no such" in cli("audit", f"zip://absent.json::{archive}", status=2).stderr


def test_the_host_and_user_of_a_url_reach_its_client():
    import fsspec
    from fsspec.implementations.local import LocalFileSystem

    class Hosted(LocalFileSystem):
        protocol = "hosted"

        def __init__(self, host, username):
            super().__init__()
            assert (host, username) == ("server", "me")

        @staticmethod
        def _get_kwargs_from_urls(url):
            return {key: fsspec.utils.infer_storage_options(url)[key] for key in ("host", "username")}

        @classmethod
        def _strip_protocol(cls, url):
            return url.removeprefix("hosted://me@server")

    fsspec.register_implementation("hosted", Hosted)
    assert audit(f"hosted://me@server{TESTDATA}/v1/shards", jobs=1).records == 23


def test_a_remote_file_that_is_rewritten_at_its_size_has_changed(tmp_path):
    url = f"memory://{tmp_path.name}/shard"
    storage.write_bytes(url, b"old")
    before = storage.stat(url)
    storage.require_unchanged([before, *storage.walk(storage.parent(url)).values()])
    fsspec.filesystem("memory").store[f"/{tmp_path.name}/shard"].created += datetime.timedelta(seconds=1)
    with pytest.raises(StorageError, match="changed while it was being read"):
        storage.require_unchanged([before])


def test_a_web_address_is_refused_as_the_output_without_a_request():
    with pytest.raises(RecordkitError, match="can only be read"):
        storage.make_folder("http://127.0.0.1/out")


@pytest.mark.parametrize("stand_in", [("<html>Welcome</html>", "text/html"), ("OK", "text/plain")])
def test_a_server_that_answers_every_path_gives_the_shards_own_verdict(web, stand_in):
    web.stand_in = stand_in
    report = audit(f"{web.url}/{SHARD}")
    assert report.ok and report.records == len(RECORDS)
    assert list(audit(f"{web.url}/absent.tfrecord").counts) == ["not-a-record-file"]


def test_a_page_in_place_of_an_index_is_no_index(web):
    web.stand_in = "<html>Welcome</html>", "text/html"
    assert len(MXRecordDataset(f"{web.url}/v1/pack/train.rec").classes) == 4


def test_a_download_is_not_held_open_as_windows_demands(web):
    web.has_ranges = False
    reader = storage.RangeReader(storage.stat(f"{web.url}/{SHARD}"))
    assert reader._copy.path not in [file.path for file in psutil.Process().open_files()]
    assert reader.read(0, 12) == (TESTDATA / SHARD).read_bytes()[:12]


def test_a_drive_letter_makes_a_path_absolute_on_windows(monkeypatch):
    monkeypatch.setattr("recordkit.storage.paths.os", types.SimpleNamespace(path=ntpath))
    assert storage.join("C:/work", "D:/data") == "D:/data" and storage.join("C:/work", "data") == "C:/work/data"
    assert storage.is_absolute("D:/data") and not storage.is_absolute("data")
