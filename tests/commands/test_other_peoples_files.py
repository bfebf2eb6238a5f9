"""No job deletes what recordkit did not write, or trusts an input that changed."""

import os
import shutil
import threading
import time

import pytest
from filelock import FileLock

from recordkit import RecordkitError, audit, coco2tfrecord, export, repair, storage, voc2tfrecord
from tests.support.images import jpeg, noise, pixels, save
from tests.support.running import SHAPES, TESTDATA, python, snapshot
from tests.support.shards import by_name, sound, write
from tests.support.sources import put, voc_xml


def test_export_replaces_only_its_own_files(tmp_path, out):
    mine = put(out / "images/holiday.jpg", jpeg())
    export(write(tmp_path / "a.tfrecord", sound(4)), out, overwrite=True)
    export(write(tmp_path / "a.tfrecord", sound(2)), out, overwrite=True)
    assert set(snapshot(out)) == {"annotations.json", "images/100.jpg", "images/101.jpg", "images/holiday.jpg"}
    put(out / "images/102.jpg", mine.read_bytes())
    before = snapshot(out)
    with pytest.raises(RecordkitError, match=r"102\.jpg is not on recordkit's list"):
        export(write(tmp_path / "a.tfrecord", sound(4)), out, overwrite=True)
    assert snapshot(out) == before


@pytest.mark.parametrize(
    "job",
    [
        lambda out: coco2tfrecord(SHAPES, out, overwrite=True),
        lambda out: repair(TESTDATA / "faulty", out, overwrite=True),
    ],
)
def test_another_writers_shards_are_not_deleted(out, job):
    write(out / "train-00000-of-00007.tfrecord", sound())
    before = snapshot(out)
    with pytest.raises(RecordkitError, match="not written by recordkit"):
        job(out)
    assert snapshot(out) == before


@pytest.mark.parametrize("job", [export, repair])
def test_a_shard_that_is_cut_meanwhile_stops_the_job(tmp_path, out, monkeypatch, job):
    half = write(tmp_path / "half", sound(4)).stat().st_size
    path = write(tmp_path / "in/a.tfrecord", sound(8))
    make_folder = storage.make_folder
    monkeypatch.setattr(storage, "make_folder", lambda folder: os.truncate(path, half) or make_folder(folder))
    with pytest.raises(OSError, match="changed"):
        job(path, out, jobs=1)
    assert not out.exists()


def test_resume_sees_an_edited_instance_map(tmp_path, out, monkeypatch):
    put(tmp_path / "in/JPEGImages/a.jpg", jpeg())
    put(tmp_path / "in/Annotations/a.xml", voc_xml("a.jpg"))
    instances = noise(mode="L").point(lambda value: 1)
    put(tmp_path / "in/SegmentationObject/a.png", save(instances, "PNG"))
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(storage, "move", lambda *paths: 1 / 0)
        voc2tfrecord(tmp_path / "in", out, masks=True)
    (out / ".recordkit-staging/commit.json").unlink()  # As if it had been killed just before its moves.
    instances.paste(0, (0, 0, 32, 48))
    put(tmp_path / "in/SegmentationObject/a.png", save(instances, "PNG"))
    voc2tfrecord(tmp_path / "in", out, masks=True, resume=True)
    assert pixels(by_name(out)["a.jpg"]["image/object/mask"][0])[..., 0].sum() == 32 * 48


def test_a_second_writer_goes_on_when_the_first_ends(out):
    staging = out / ".recordkit-staging"
    staging.mkdir(parents=True)
    is_held = threading.Event()

    def first_writer():
        with FileLock(staging / "lock"):
            is_held.set()
            time.sleep(0.7)
            shutil.rmtree(out)

    threading.Thread(target=first_writer).start()
    is_held.wait()
    assert coco2tfrecord(SHAPES, out, jobs=1).written == 23


def test_a_run_that_was_killed_in_its_last_moves_can_simply_be_run_again(out):
    code = """
        import os, sys, recordkit
        replace = os.replace
        os.replace = lambda source, target: os._exit(0) if target.endswith("pbtxt") else replace(source, target)
        recordkit.coco2tfrecord(*sys.argv[1:], jobs=1)
    """
    python(code, SHAPES, out)
    assert not audit(out).ok and coco2tfrecord(SHAPES, out).written == 23 and audit(out).ok


def test_data_and_folder_are_synced_before_the_manifest_appears(out, monkeypatch):
    synced, fsync = set(), os.fsync

    def note(descriptor):
        if not (out / "recordkit.json").exists():
            synced.add(os.fstat(descriptor).st_ino)
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", note)
    coco2tfrecord(SHAPES, out, shards=2)
    assert {path.stat().st_ino for path in [out, *out.iterdir()]} <= synced
