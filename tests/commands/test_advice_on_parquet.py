"""A conversion stands in for the repair of Parquet, so it must lessen the fault and keep the order of the rows."""

import json
import shlex

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from recordkit import RecordkitError, audit, repair
from recordkit.commands.advice import applying_marks
from recordkit.parallel import Runner
from recordkit.sources.gathering import gather
from tests.support.images import jpeg
from tests.support.running import cli
from tests.support.sources import put


def ids_after(advice, folder):
    words = shlex.split(advice[advice.index("recordkit convert") :])[1:]
    cli(*words, cwd=folder)
    (path,) = (folder / words[words.index("-o") + 1]).rglob("*.parquet")
    return pq.read_table(path)["id"].to_pylist()


def test_a_row_that_breaks_a_spec_is_left_out(tmp_path):
    texts = [None if row == 3 else f"row {row}" for row in range(20)]
    pq.write_table(pa.table({"id": range(20), "text": texts}), path := tmp_path / "train.parquet")
    spec = put(tmp_path / "spec.json", '{"version": 1, "features": {"text": {"kind": "bytes", "required": true}}}')
    report = audit(path, spec=spec, jobs=1)
    assert report.next_command is None
    put(tmp_path / "report.json", json.dumps(report.to_dict()))
    with pytest.raises(RecordkitError) as refusal:
        repair(path, tmp_path / "unused", spec=spec, jobs=1)
    for advice in (report.notes[-1], str(refusal.value)):
        assert ids_after(advice, tmp_path) == [row for row in range(20) if row != 3]


def test_the_next_command_and_that_for_marks_keep_the_order(tmp_path):
    images = [{"bytes": b"broken" if row == 3 else jpeg(row), "path": f"{row}.jpg"} for row in range(30)]
    pq.write_table(pa.table({"id": range(30), "image": images}), path := tmp_path / "train.parquet")
    assert ids_after(audit(path, jobs=1).next_command, tmp_path) == [row for row in range(30) if row != 3]
    with Runner(1) as runner:
        assert "--no-shuffle" in applying_marks("marks.json", [], gather(path, runner), [])
