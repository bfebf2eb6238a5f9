import json
import shutil

from recordkit import audit, convert
from tests.support.images import jpeg
from tests.support.running import cli, snapshot
from tests.support.sources import put


def people(folder):
    for seed, name in enumerate(["ann/1.jpg", "ann/2.jpg", "ann/#3.jpg", "bob/4.jpg", "bob/5.jpg", "bob/bad.jpg"]):
        put(folder / name, jpeg(seed))
    return folder


def test_every_file_counts_and_a_hash_starts_a_comment(tmp_path, out):
    put(people(tmp_path / "in") / "bob/cut.jpg", jpeg(9)[:300])
    report = put(tmp_path / "b.json", json.dumps(audit(tmp_path / "in", jobs=1).to_dict()))
    names = put(tmp_path / "a.txt", "# Blurred.\n1.jpg  # The eyes are shut.\nann/#3.jpg\n")
    printed = cli("convert", tmp_path / "in", "-o", out, "--to", "folders", "--exclude", names, "--exclude", report)
    assert set(snapshot(out)) == {f"train/{name}.jpg" for name in ("ann/2", "bob/4", "bob/5", "bob/bad")}
    assert "3 examples for --exclude" in printed.stdout


def test_one_photo_under_two_identities_loses_both_labels(tmp_path, out):
    put(people(tmp_path / "in") / "bob/twin.jpg", jpeg(0))
    convert(tmp_path / "in", tmp_path / "pack/train.rec", jobs=1)
    for source in (tmp_path / "in", tmp_path / "pack"):
        report = put(tmp_path / "report.json", json.dumps(audit(source, fail_on="warning", jobs=1).to_dict()))
        assert convert(source, out, to="folders", exclude=report, overwrite=True, jobs=1).written == 5
        assert jpeg(0) not in [path.read_bytes() for path in out.rglob("*.jpg")]


def test_a_name_matches_in_a_zip_as_in_the_folder(tmp_path, out):
    archive = shutil.make_archive(tmp_path / "in", "zip", people(tmp_path / "in"))
    convert(archive, out, to="folders", exclude=put(tmp_path / "a.txt", "bad.jpg\nann/1.jpg\n"), jobs=1)
    assert set(snapshot(out)) == {f"train/{name}.jpg" for name in ("ann/2", "ann/#3", "bob/4", "bob/5")}
