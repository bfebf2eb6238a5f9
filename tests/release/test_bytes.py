"""Each writing job gives the bytes that the first release gave. A commit that changes a digest must say why."""

import json

import pytest

from tests.release.jobs import JOBS, digests, lay_out_inputs
from tests.support.running import TESTDATA

RELEASED = json.loads((TESTDATA / "v1" / "digests.json").read_text())


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    return lay_out_inputs(tmp_path_factory.mktemp("inputs"))


@pytest.mark.parametrize("job", JOBS)
def test_job_writes_the_released_bytes(job, inputs):
    assert digests(job, inputs) == RELEASED[job]
