"""What the second release did and stored. testdata/v2 is that release's own output.

A commit that changes a digest must say why the old result was wrong.
"""

import json
import shlex
import shutil
from pathlib import Path

import pytest

import recordkit
from tests.release import second_jobs
from tests.release.interface import interface
from tests.release.test_stored import holds
from tests.support.running import TESTDATA, cli, python, snapshot

V2 = TESTDATA / "v2"
DIGESTS, REPORTS, STATES = (json.loads((V2 / f"{name}.json").read_text()) for name in ("digests", "reports", "states"))


@pytest.fixture(scope="module")
def laid_out(tmp_path_factory):
    return second_jobs.lay_out_inputs(tmp_path_factory.mktemp("inputs"))


@pytest.fixture
def inputs(laid_out, monkeypatch):
    monkeypatch.chdir(laid_out)
    return laid_out


@pytest.mark.parametrize("job", second_jobs.JOBS)
def test_job_writes_the_released_bytes(job, inputs):
    written = second_jobs.digests(job)
    if "labelmap.txt" not in DIGESTS[job]:
        written.pop("labelmap.txt", None)  # The release left it out of VOC with boxes, which Datumaro then refused.
    assert written == DIGESTS[job]


def test_a_program_written_against_it_runs(tmp_path):
    program = Path(__file__).with_name("second_program.py").read_text()
    assert "ran to its end" in python(program, cwd=second_jobs.lay_out_inputs(tmp_path))


def test_every_name_and_flag_is_there_with_its_default():
    now = interface()
    for name, released in json.loads((V2 / "interface.json").read_text()).items():
        assert released.items() <= now[name].items(), name
        assert not [key for key, default in now[name].items() if key not in released and "required" in default], name


@pytest.mark.parametrize("command", REPORTS)
def test_reports_keep_every_key_and_value(command, inputs):
    old = REPORTS[command]
    # The release counted records for these rules even where they had nothing to compare them with.
    old["checked"] = {rule: count for rule, count in old["checked"].items() if not rule.startswith("label-")}
    old["families_checked"] = [family for family in old.get("families_checked", ()) if family != "labels"]
    new = json.loads(cli(*shlex.split(command), "--format", "json", status=int(not old["ok"])).stdout)
    assert holds({"families_checked": []} | new, old)


def test_a_spec_still_holds_records_to_it(inputs):
    recordkit.convert("table.tfrecord", "by-spec", jobs=1)
    assert recordkit.audit("by-spec", spec=V2 / "spec.yaml", jobs=1).ok
    assert recordkit.audit(TESTDATA / "v1/shards", spec=V2 / "spec.yaml", jobs=1).counts["missing-feature"] == 23 * 3


def test_a_stream_goes_on_from_its_state():
    stream = recordkit.TFRecordStream(TESTDATA / "v1/shards", shuffle=True, seed=3, buffer_size=8, batch_size=4)
    stream.load_state_dict(STATES["stream"]["state"])
    assert [target["image_id"] for _, target in stream] == STATES["stream"]["rest"]


@pytest.mark.parametrize("shuffle", [True, "blocks"])
def test_a_loader_goes_on_from_its_state_with_the_same_crops(shuffle):
    saved, dataset = STATES[f"loader {shuffle}"], recordkit.TFRecordDataset(TESTDATA / "v1/shards")
    loader = recordkit.BatchLoader(dataset, 4, size=32, crop="random", flip=True, shuffle=shuffle, seed=7)
    loader.load_state_dict(saved["state"])
    rest = [[target["image_id"], target["boxes"].round().int().tolist()] for _, batch in loader for target in batch]
    assert rest == saved["rest"]


def test_its_loose_files_are_read_and_replaced(out):
    shutil.copytree(V2 / "folders", out)
    assert recordkit.audit(out, jobs=1).records == 6
    recordkit.convert(TESTDATA / "v1/pack", out, to="folders", classes=["0", "1"], overwrite=True, jobs=1)
    assert {name.split("/")[1] for name in snapshot(out)} == {"0", "1"}


def test_a_job_that_was_killed_while_it_moved_its_files_is_finished(out, tmp_path):
    shutil.copytree(V2 / "interrupted", out)
    assert "manifest-mismatch" in recordkit.audit(out, jobs=1).counts
    for folder in (out, tmp_path / "whole"):
        recordkit.convert(TESTDATA / "v1/pack", folder, shards=2, jobs=1)
    assert snapshot(out) == snapshot(tmp_path / "whole") and not (out / ".recordkit-staging").exists()
