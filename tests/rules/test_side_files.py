"""Indexes, lists and identity records are held against the data that they describe."""

import pytest

from recordkit import audit, pack
from recordkit.commands.index import index
from recordkit.tfrecord import RecordWriter, serialize_example
from tests.support import packs
from tests.support.advice import follow
from tests.support.images import jpeg
from tests.support.running import found
from tests.support.sources import put

SPOILERS = {
    "empty": lambda lines: [],
    "short": lambda lines: lines[:-1],
    "long": lambda lines: [*lines, "900 40"],
    "stale": lambda lines: ["0 30", "30 40", f"70 {sum(map(int, lines[-1].split())) - 70}"],
    "text": lambda lines: ["version https://git-lfs.github.com/spec/v1"],
}


@pytest.mark.parametrize("name", ["a.tfindex", "a.idx", "a.tfrecord.idx"])
@pytest.mark.parametrize("spoiler", SPOILERS)
def test_a_bad_index_of_a_shard_is_rebuilt_by_the_advised_command(tmp_path, name, spoiler):
    with RecordWriter(tmp_path / "a.tfrecord") as writer:
        for n in range(3):
            writer.write(serialize_example({"x": n}))
    assert "bad-index" not in audit(tmp_path, jobs=1).checked
    index(tmp_path, jobs=1)
    sound = (tmp_path / "a.tfindex").rename(tmp_path / name).read_text()
    assert (report := audit(tmp_path, jobs=1)).counts == {} and report.checked["bad-index"] == 3
    put(tmp_path / name, "\n".join(SPOILERS[spoiler](sound.splitlines())))
    report = audit(tmp_path, jobs=1)
    assert [(f.rule, f.file) for f in report.findings] == [("bad-index", str(tmp_path / name))]
    assert follow(report.next_command) == 0 and (tmp_path / name).read_text() == sound


def listed(folder, labels):
    put(folder / "train.lst", "".join(f"{key}\t{label}\t{key}.jpg\n" for key, label in enumerate(labels)))


@pytest.mark.parametrize("header", ["2\t5", "4\t5\t64\t48"])
def test_boxes_that_were_not_packed(tmp_path, header):
    packs.write(tmp_path, packs.plain([int(header[0])] * 4))
    assert "--pack-label" in found(audit(tmp_path, jobs=1), "label-gap")[0].message
    listed(tmp_path, [f"{header}\t0\t0.1\t0.2\t0.5\t0.6"] * 4)
    report = audit(tmp_path, jobs=1)
    assert not report.ok and not report.next_command
    assert "were not packed" in found(report, "manifest-mismatch")[0].message


@pytest.mark.parametrize(
    ("labels", "words"),
    [([0, 1, 0, 1], None), ([0, 1, 0, 1, 1], "not in the pack"), ([0, 1, 1, 1], "another label"), ([0, 1, 0], "list")],
)
def test_a_list_that_differs_from_its_pack(tmp_path, labels, words):
    packs.write(tmp_path, packs.plain([0, 1, 0, 1]))
    listed(tmp_path, labels)
    report = audit(tmp_path, jobs=1)
    assert report.ok and [words in finding.message for finding in report.findings] == [True] * bool(words)


def test_a_list_of_other_data_is_named_as_not_checked(tmp_path):
    packs.write(tmp_path, packs.plain([0, 1, 0, 1]))
    listed(tmp_path, range(5, 50))
    report = audit(tmp_path, jobs=1)
    assert report.counts == {} and "train.lst" in " ".join(report.not_checked)


def test_identity_records_of_an_unsorted_list(tmp_path):
    images = [(key, key % 4, jpeg(key)) for key in range(1, 25)]
    packs.write(tmp_path, [*images, (0, [25, 49], b""), *((24 + n, [n, n + 1], b"") for n in range(1, 25))])
    (finding,) = audit(tmp_path, jobs=1).findings
    assert finding.severity == "warning" and "24 identity records for 4 identities" in finding.message
    pack(tmp_path / "train.rec", tmp_path / "sorted/train.rec", layout="insightface", jobs=1)
    assert audit(tmp_path / "sorted", jobs=1).counts == {}


def test_identity_records_that_leave_images_out(tmp_path):
    packs.write(tmp_path, packs.insightface(3)[:-1])
    assert "cover only 4 of 6" in audit(tmp_path, jobs=1).findings[0].message
