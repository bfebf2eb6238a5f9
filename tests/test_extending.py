"""A rule, a schema, a source and a target are each one object and one entry in a list."""

import json
import re
import subprocess
import sys

import pytest

from tests.support.images import jpeg
from tests.support.running import ROOT, SHAPES, TESTDATA
from tests.support.shards import parsed, payloads
from tests.support.sources import put

# The rule and the source are those that the manual shows.
MANUAL = "".join(re.findall(r"(?ms)^```python\n(.*?)^```", (ROOT / "docs/architecture.md").read_text("utf-8")))
OTHERS = """
from recordkit import storage
from recordkit.rules.policy import FixOptions, Policy
from recordkit.schemas.catalog import SCHEMAS
from recordkit.schemas.keyed import KeyedSchema
from recordkit.targets.catalog import TARGETS
from recordkit.targets.target import Piece, Publication, Target, Writer


class Short(KeyedSchema):
    name, task, first_label, is_writable = "short", "detection", 1, True
    keys = {"image": "jpg", "labels": "cls", "xmin": "x0", "ymin": "y0", "xmax": "x1", "ymax": "y1"}


class NameWriter(Writer):
    def write(self, stream):
        return [f"{mended.sample.name} {len(mended.sample.objects)}\\n" for mended in stream]


class Names(Target):
    name = "names"

    def plan(self):
        parts = self.job.inputs.parts()
        return [Piece(part, NameWriter(Policy().for_origin(part.origin), FixOptions())) for part in parts]

    def finish(self):
        return Publication({"names.txt": "".join(line for piece in self.written for line in piece.receipt).encode()})


SCHEMAS.insert(0, Short())
TARGETS.append(Names)

from recordkit.cli.main import main

main()
"""


@pytest.fixture
def extended(tmp_path):
    def run(*arguments, status=0):
        command = [sys.executable, put(tmp_path / "extended.py", MANUAL + OTHERS), *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True, timeout=120)
        assert result.returncode == status, result.stdout + result.stderr
        return result.stdout

    return run


@pytest.fixture
def boxes(tmp_path):
    put(tmp_path / "in/a.jpg", jpeg(0))
    put(tmp_path / "in/b.jpg", jpeg(1))
    return put(
        tmp_path / "in/train.boxes", "a.jpg cat 8 8 40 40\na.jpg dog 0 10 64 11\nb.jpg dog 8 8 x 40\nb.jpg dog 1 1 9 9"
    )


def test_a_new_rule(extended, boxes, out):
    assert "box-sliver" in extended("rules") and "anchor" in extended("rules", "box-sliver")
    report = json.loads(extended("audit", boxes, "--select", "box-sliver", "--format", "json", status=1))
    assert (report["counts"], report["checked"]) == ({"box-sliver": 1}, {"box-sliver": 2})
    assert "box-sliver (1 dropped)" in extended("convert", boxes, "-o", out)


def test_a_new_source(extended, boxes, out):
    assert "annotation-unreadable" in extended("audit", boxes.parent, status=1)
    extended("convert", boxes.parent, "-o", out)
    assert sorted(parsed(payload)["image/object/class/text"] for payload in payloads(out)) == [[b"cat"], [b"dog"]]


def test_a_new_schema(extended, out):
    extended("coco2tfrecord", SHAPES, "-o", out, "--schema", "short")
    assert set(parsed(payloads(out)[0])) == {"jpg", "cls", "x0", "y0", "x1", "y1"}
    assert "No errors in 23 records with 61 boxes (1 file, short)" in extended("audit", out)


@pytest.mark.parametrize("path", [SHAPES, TESTDATA / "v1/shards"])
def test_a_new_target(extended, out, path):
    extended("convert", path, "-o", out, "--to", "names")
    rows = [line.split() for line in (out / "names.txt").read_text().splitlines()]
    assert (len(rows), sum(int(count) for _, count in rows)) == (23, 61)
