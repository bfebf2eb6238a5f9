"""What the first release stored opens whole. testdata/v1 is that release's own output."""

import hashlib
import json
import os
import shlex
import shutil

import pytest

import recordkit
from tests.support.running import SHAPES, TESTDATA, cli

V1 = TESTDATA / "v1"
REPORTS = json.loads((V1 / "reports.json").read_text())
PROSE = ("message", "notes", "next_command", "finds", "symptom", "fix", "errors")
CORRECTED = {"export v1/shards -o out": {"input_boxes": 61}}
"""The release said 0 there, although it wrote the 61 boxes of those shards."""


def test_shards_and_packs_open():
    assert recordkit.audit(V1 / "shards").counts == recordkit.audit(V1 / "pack").counts == {}
    assert len(recordkit.TFRecordStream(V1 / "shards")) == 23
    assert recordkit.MXRecordDataset(V1 / "pack").labels.tolist() == [0, 0, 1, 1, 2, 3]


def test_a_new_series_joins_the_manifest_and_the_label_map(out):
    shutil.copytree(V1 / "shards", out)
    recordkit.coco2tfrecord(SHAPES, out, name="more")
    old, new = (json.loads((folder / "recordkit.json").read_text()) for folder in (V1 / "shards", out))
    assert new["series"]["train"] == old["series"]["train"]
    assert (out / "label_map.pbtxt").read_bytes() == (V1 / "shards/label_map.pbtxt").read_bytes()


def holds(new, old):
    """Whether `new` has all that `old` has. Keys may be added, and sentences reworded."""
    if isinstance(old, dict):
        return all(key in new and (key in PROSE or holds(new[key], value)) for key, value in old.items())
    if isinstance(old, list):
        return all(any(holds(candidate, entry) for candidate in new) for entry in old)
    return new == old


@pytest.mark.parametrize("command", REPORTS)
def test_reports_keep_every_key_and_value(command, tmp_path):
    shutil.copytree(TESTDATA, tmp_path, dirs_exist_ok=True)
    old = REPORTS[command] | CORRECTED.get(command, {})
    printed = cli(*shlex.split(command), "--format", "json", status=int(not old.get("ok", True)), cwd=tmp_path).stdout
    assert holds(json.loads(printed), old)


def test_a_stream_goes_on_from_its_state():
    saved = json.loads((V1 / "stream.json").read_text())
    stream = recordkit.TFRecordStream(V1 / "shards", shuffle=True, seed=5, buffer_size=8)
    stream.load_state_dict(saved["state"])
    assert [target["image_id"] for _, target in stream] == saved["rest"]


def test_a_cache_of_version_1_does_no_harm(tmp_path, monkeypatch):
    def digest(parts):
        return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:24]

    sources = [V1 / "pack/train.rec", V1 / "pack/train.idx"]
    state = digest(f"{s.st_size} {s.st_mtime_ns}-{s.st_ctime_ns}" for s in map(os.stat, sources))
    entry = tmp_path / "v1" / digest(["index", *map(os.path.realpath, sources)]) / state
    shutil.copytree(V1 / "cache", entry)
    monkeypatch.setenv("RECORDKIT_CACHE_DIR", str(tmp_path))
    assert [label for _, label in recordkit.MXRecordDataset(V1 / "pack")] == [0, 0, 1, 1, 2, 3]
