"""Shards that other people wrote audit to what is known of them, with no false alarm from the rules about values."""

import pytest

from recordkit import audit, info


@pytest.mark.parametrize(
    ("path", "schema", "records"),
    [
        ("bert", "example", 138),
        ("raw_img", "example", 80),
        ("magenta_notes", "foreign", 46),
        ("captcha/older", "example", 100),
        ("tfx_taxi_gzip", "example", 5091),
        ("tfx_sequence_gzip", "sequence", 4500),
        ("slim_ssd", "slim", 10),
    ],
)
def test_sound_shards_are_clean_also_under_their_saved_spec(corpus, tmp_path, path, schema, records):
    folder, spec = corpus / "tfrecord" / path, tmp_path / "spec.json"
    report = audit(folder, jobs=1)
    copies = {"duplicate-record": 2} if path == "raw_img" else {}
    assert (report.details["schemas"], report.records, dict(report.counts)) == ([schema], records, copies)
    if schema != "foreign":
        info(folder, save_spec=spec, jobs=1)
        assert dict(audit(folder, spec=spec, fast=True, jobs=1).counts) == copies


def test_the_side_files_of_mnist_are_used(corpus):
    report = audit(corpus / "tfrecord/tfds_mnist", select="features,files", jobs=1)
    assert report.ok and dict(report.counts) == {"missing-shard": 1}  # The corpus has only its test split.
    assert report.checked["value-out-of-range"] == report.checked["manifest-mismatch"] == 10_000
