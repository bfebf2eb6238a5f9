"""A zip of any input, read in place."""

import gzip
import os
import random
import shutil
import zipfile

import boto3
import pytest

from recordkit import audit, convert, storage
from recordkit.core.errors import StorageError, UsageError
from recordkit.storage import zips
from recordkit.tfrecord import read_records
from tests.support.images import jpeg
from tests.support.running import SHAPES, TESTDATA, cli, snapshot
from tests.support.servers import S3Server, WebServer
from tests.support.sources import voc, yolo


def zipped(path, files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return str(path)


def files_of(folder, prefix=""):
    return {prefix + p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def shards(folder):
    return {name: digest for name, digest in snapshot(folder).items() if name.endswith(".tfrecord")}


@pytest.mark.parametrize("top", ["", "export/"])
@pytest.mark.parametrize("make", [voc, yolo, lambda folder: shutil.copytree(SHAPES.parent, folder)])
def test_a_zip_gives_the_shards_that_its_folder_gives(tmp_path, make, top):
    folder = make(tmp_path / "data")
    archive = zipped(tmp_path / "x.ZIP", files_of(folder, top) | {"__MACOSX/._a": b"junk"})
    convert(folder, tmp_path / "a", jobs=1)
    convert(archive, tmp_path / "b", jobs=2 if top else 1)
    assert shards(tmp_path / "a") == shards(tmp_path / "b") != {}


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_shards_and_packs(tmp_path, method):
    shard = TESTDATA / "tensorflow/shapes.tfrecord"
    archive = zipped(tmp_path / "s.zip", {"a.tfrecord.gz": gzip.compress(shard.read_bytes())}, method)
    assert list(read_records(archive)) == list(read_records(shard))
    report = audit(zipped(tmp_path / "p.zip", files_of(TESTDATA / "v1/pack"), method), jobs=1)
    assert report.ok and report.records == audit(TESTDATA / "v1/pack", jobs=1).records


def test_a_zip_on_a_server_costs_one_request_a_file(tmp_path):
    zipped(tmp_path / "x.zip", files_of(voc(tmp_path / "data", sound=20)))
    server, requests = WebServer(tmp_path), []
    server.refusal = requests.append
    try:
        assert convert(f"{server.url}/x.zip", tmp_path / "out", jobs=1).written == 20
    finally:
        server.stop()
    assert len(requests) < 40 + 15


def test_names_from_other_systems(tmp_path):
    archive = zipped(tmp_path / "val.zip", {"cafXX\\1.jpg": jpeg(1), "/a::b/2.jpg": jpeg(2)})
    (tmp_path / "val.zip").write_bytes((tmp_path / "val.zip").read_bytes().replace(b"cafXX", "café".encode()))
    folder = storage.as_folder(archive)
    assert storage.name(folder) == "val"
    assert [storage.read_bytes(file.path) for file in storage.walk(folder).values()] == [jpeg(2), jpeg(1)]
    assert "café/1.jpg" in storage.walk(folder)


def test_nothing_leads_out_of_a_zip(tmp_path):
    with pytest.raises(UsageError, match="leads out of the zip"):
        audit(zipped(tmp_path / "a.zip", {"../a.jpg": b""}), jobs=1)
    other = zipped(tmp_path / "other.zip", {"a.jpg": jpeg()})
    folder = storage.as_folder(zipped(tmp_path / "b.zip", {"b.jpg": jpeg()}))
    for name in ("../other.zip", other, f"a.jpg::{other}"):
        assert not storage.is_file(storage.join(folder, name))
    assert not storage.is_reachable(f"zip://a.jpg::{other}", folder)
    with pytest.raises(UsageError, match="only read"):
        storage.write_bytes(storage.join(folder, "c.jpg"), b"")


def test_a_zip_that_inflates_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(zips, "ALWAYS_ALLOWED_BYTES", 1 << 20)
    with pytest.raises(UsageError, match="over the limit of 100 times its size"):
        audit(zipped(tmp_path / "a.zip", {"a.json": bytes(2 << 20)}), jobs=1)


def test_damage_is_named(tmp_path):
    path = tmp_path / "a.zip"
    zipped(path, {"a.jpg": jpeg()}, zipfile.ZIP_STORED)
    data = path.read_bytes()
    path.write_bytes(data[:200] + b"????" + data[204:])
    with pytest.raises(StorageError, match=r"damaged at a\.jpg"):
        storage.read_bytes(f"zip://a.jpg::{path}")
    path.write_bytes(data[:-30])
    with pytest.raises(StorageError, match="cut short"):
        audit(path, jobs=1)


@pytest.mark.parametrize(("is_shuffled", "most_passes"), [(False, 1), (True, 4)])
def test_ranges_in_any_order_cost_a_few_passes(tmp_path, monkeypatch, is_shuffled, most_passes):
    data, inflated = random.Random(0).randbytes(6 << 20), []
    url = f"zip://a::{zipped(tmp_path / 'a.zip', {'a': data})}"
    read = zipfile.ZipExtFile.read
    monkeypatch.setattr(zipfile.ZipExtFile, "read", lambda *given: inflated.append(read(*given)) or inflated[-1])
    starts = list(range(0, len(data), 50_000))
    if is_shuffled:
        random.Random(0).shuffle(starts)
    reader = storage.RangeReader(storage.stat(url))
    assert all(reader.read(start, 60_000) == data[start : start + 60_000] for start in starts)
    assert sum(map(len, inflated)) <= most_passes * len(data)


def test_a_zip_in_a_bucket_is_read_by_several_workers(tmp_path):
    archive = zipped(tmp_path / "x.zip", files_of(voc(tmp_path / "data"), "export/"))
    server = S3Server()
    try:
        client = boto3.client("s3", endpoint_url=server.url)
        client.create_bucket(Bucket="data")
        client.upload_file(archive, "data", "x.zip")
        environment = os.environ | {"AWS_ENDPOINT_URL": server.url}
        cli("convert", "s3://data/x.zip", "-o", tmp_path / "a", "--jobs", 2, env=environment)
    finally:
        server.stop()
    convert(tmp_path / "data", tmp_path / "b", jobs=1)
    assert shards(tmp_path / "a") == shards(tmp_path / "b") != {}


@pytest.mark.parametrize(("offset", "value", "words"), [(8, 1, "protected by a password"), (10, 9, "deflate64")])
def test_a_zip_that_cannot_be_opened_says_why(tmp_path, offset, value, words):
    archive = tmp_path / "x.zip"
    zipped(archive, {"data.yaml": b"names: [a]", "a.txt": b""})
    data = bytearray(archive.read_bytes())
    data[data.index(b"PK\1\2") + offset] = value  # The flags and the method, in the zip's directory.
    archive.write_bytes(data)
    with pytest.raises(StorageError, match=f"{words}.*unpack it first"):
        audit(archive, jobs=1)
