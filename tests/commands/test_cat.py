"""`cat`: a JSON object for each record."""

import base64
import json
import math

import pytest

from recordkit.commands.cat import OPTIONS, cat
from recordkit.core.errors import UsageError
from recordkit.options.option import Settings
from tests.support.images import jpeg
from tests.support.running import SHAPES, TESTDATA, cli
from tests.support.shards import write
from tests.support.sources import Coco

TEXT = "caf\u00e9 \x1b[31m\n" + "long " * 100
RECORDS = [
    {"text": TEXT, "raw": b"AAAA", "photo": jpeg(), "x": [0.1, math.nan], "n": [2**62, -1]},
    {"text": "", "raw": b"\x00\x01\x02\x03"},
]


def rows(path, **options):
    return [json.loads(line, parse_constant=pytest.fail) for line in cat(path, Settings(OPTIONS, options), pytest.fail)]


def test_values_are_whole_and_binary_ones_are_described(tmp_path):
    first, second = rows(write(tmp_path / "a.tfrecord", RECORDS, "GZIP"))
    assert (first["text"], first["x"], first["n"], second["text"]) == ([TEXT], [0.1, "nan"], [2**62, -1], [""])
    assert first["photo"][0].startswith("<JPEG 64x48") and second["raw"][0].startswith("<") and "x" not in second


def test_bytes_gives_all_values_of_a_binary_feature_as_base64(tmp_path):
    found = rows(write(tmp_path / "a.tfrecord", RECORDS), as_base64=True)
    assert [base64.b64decode(row["raw"][0]) for row in found] == [record["raw"] for record in RECORDS]
    assert base64.b64decode(found[0]["photo"][0]) == jpeg() and found[0]["text"] == [TEXT]


def test_limit_and_keys_choose(tmp_path):
    path = write(tmp_path / "a.tfrecord", RECORDS)
    assert cli("cat", path, "--limit", 1, "--keys", "n,x").stdout == f'{{"n": [{2**62}, -1], "x": [0.1, "nan"]}}\n'
    with pytest.raises(UsageError, match=r"no.* feature 'phot'.*photo"):
        rows(path, keys=["phot"])


def test_damage_is_named_and_the_rest_is_printed(tmp_path):
    path = write(tmp_path / "a.tfrecord", [{"n": 1}, b"\xff\xff", {"n": 2}, {"n": 3}])
    path.write_bytes(path.read_bytes()[:-3])
    result = cli("cat", path, status=1)
    assert result.stdout == '{"n": [1]}\n{"n": [2]}\n'
    assert "record 1" in result.stderr and "truncated-file" in result.stderr


def test_sequences_packs_and_sources_are_printed_too():
    assert [[0.5, 1.5], [2.5]] in rows(TESTDATA / "tensorflow/sequence.tfrecord")[0].values()
    assert [row["key"] for row in rows(TESTDATA / "mxnet/faces")] == [[key] for key in range(1, 21)]
    boxes = sum(len(row["boxes"]) for row in rows(SHAPES))
    assert boxes == len(json.loads(SHAPES.read_text())["annotations"])


def test_a_missing_image_is_named_and_its_row_is_printed(tmp_path):
    damage = []
    lines = list(cat(Coco(tmp_path, 1).add("gone.jpg", image=False).save(), Settings(OPTIONS, {}), damage.append))
    assert ["image" in json.loads(line) for line in lines] == [True, False]
    assert len(damage) == 1 and "gone.jpg" in damage[0] and "image-missing" in damage[0]
