import pytest

from recordkit import MXRecordDataset, RecordkitError, audit, info, pack
from recordkit.targets import rec
from tests.support import packs
from tests.support.images import jpeg
from tests.support.running import cli, mxnet, snapshot
from tests.support.sources import put

IM2REC = """
    import os, runpy
    script = os.path.join(os.path.dirname(mx.__file__), "tools", "im2rec.py")
    arguments = sys.argv
    for flags in given:
        sys.argv = [script, *flags]
        runpy.run_path(script, run_name="__main__")
    sys.argv = arguments
"""


@pytest.fixture
def folders(tmp_path):
    for seed, name in enumerate(["bob/1.jpg", "bob/2.JPG", "alice/x.jpg", "carol/inner/1.jpeg", "carol-b/1.jpg"]):
        put(tmp_path / "faces" / name, jpeg(seed))
    return tmp_path / "faces"


def test_folders_and_lists_give_im2recs_bytes(tmp_path, folders, out):
    prefix = str(tmp_path / "theirs")
    mxnet(
        tmp_path,
        IM2REC,
        [["--list", "--recursive", "--no-shuffle", prefix, str(folders)], ["--pass-through", prefix, str(folders)]],
    )
    pack(folders, out / "a.rec")
    pack(tmp_path / "theirs.lst", out / "b.rec", images=folders)
    for name in "ab":
        for suffix in (".rec", ".idx"):
            assert (out / name).with_suffix(suffix).read_bytes() == (tmp_path / "theirs").with_suffix(
                suffix
            ).read_bytes()
    assert (out / "a.classes.txt").read_text().split() == ["alice", "bob", "carol/inner", "carol-b"]
    assert (out / "property").read_text() == "4,48,64\n"


def test_a_refusal_leaves_no_gap_in_an_insightface_pack(tmp_path, folders, out, monkeypatch):
    monkeypatch.setattr(rec.pieces, "_PART_ITEMS", 2)
    put(folders / "alice" / "cut.jpg", jpeg()[:900])
    report = pack(folders, out / "train.rec", layout="insightface")
    assert (report.written, [(f.rule, f.image) for f in report.findings]) == (
        5,
        [("image-undecodable", "alice/cut.jpg")],
    )
    code = """
        reader = mx.recordio.MXIndexedRecordIO(given + "/train.idx", given + "/train.rec", "r")
        headers = [mx.recordio.unpack(reader.read_idx(key))[0] for key in range(len(reader.keys))]
        result = [(header.id, np.asarray(header.label).tolist()) for header in headers]
    """
    assert mxnet(tmp_path, code, str(out)) == list(enumerate([[6, 10], 0, 1, 1, 2, 3, [1, 2], [2, 4], [4, 5], [5, 6]]))
    assert audit(out).counts == {}
    (series,) = info(out).details["series"]
    assert (series["layout"], series["records"], series["num_classes"], series["classes"][1]["name"]) == (
        "insightface",
        5,
        4,
        "bob",
    )


def test_packs_are_merged_with_offset_labels_and_shuffled(tmp_path, out):
    sources = [packs.write(tmp_path / "a", packs.insightface(3, 4)), packs.write(tmp_path / "b", packs.plain([1, 0]))]
    pack(sources, out / "train.rec")
    merged = list(MXRecordDataset(out, decode="bytes"))
    assert merged == [*((jpeg(key), (key - 1) // 4) for key in range(1, 13)), (jpeg(0), 4), (jpeg(1), 3)]
    pack(out, tmp_path / "mixed" / "train.rec", shuffle=True)
    mixed = list(MXRecordDataset(tmp_path / "mixed", decode="bytes"))
    assert mixed != merged and sorted(mixed) == sorted(merged)
    assert (tmp_path / "mixed" / "train.idx").read_text().split()[::2] == [str(key) for key in range(14)]


def test_bad_lines_and_labels_that_float32_would_round(folders, out):
    lines = ["0\t16777216\tbob/1.jpg", "1\t16777217\tbob/2.JPG", "2\tx\tbob/1.jpg", "3\t1\tgone.jpg", "4\t1\t../up.jpg"]
    report = pack(put(folders / "a.lst", "\r\n".join(lines)), out / "a.rec")
    assert (report.written, report.counts) == (1, {"annotation-unreadable": 2, "image-missing": 1, "label-unknown": 1})


def test_detection_labels_get_the_box_fixes(folders, out):
    pack(put(folders / "a.lst", "5\t2\t5\t0\t-0.5\t0\t0.5\t1\t1\t0.5\t0.5\t0.5\t0.5\tbob/1.jpg\n"), out / "a.rec")
    assert MXRecordDataset(out, target="vector")[0][1].tolist() == [2, 5, 0, 0, 0, 0.5, 1]


def test_nothing_is_replaced_unasked(folders, out):
    pack(folders, out / "train.rec")
    before = snapshot(out)
    assert "--overwrite" in cli("pack", folders, "-o", out / "train.rec", status=2).stderr
    with pytest.raises(RecordkitError, match="would replace the input"):
        pack(out / "train.rec", out / "train.rec", overwrite=True)
    assert snapshot(out) == before


def test_a_pack_that_would_be_taken_for_another_kind_is_not_published(tmp_path, out):
    boxes = "2\t5\t0\t0.1\t0.1\t0.5\t0.5"
    put(tmp_path / "a.jpg", jpeg())
    listing = put(tmp_path / "a.lst", f"0\t1\tgone.jpg\n1\t1\tgone.jpg\n2\t{boxes}\ta.jpg\n")
    with pytest.raises(RecordkitError, match="would not be read as classification"):
        pack(listing, out / "train.rec", jobs=1)
    assert not (out / "train.rec").exists()


def test_a_pack_that_starts_with_backgrounds_is_still_one_of_boxes(tmp_path):
    labels = [[2, 5]] * 40 + [[2, 5, 0, 0.1, 0.1, 0.5, 0.5]]
    report = audit(packs.write(tmp_path, packs.plain(labels)), jobs=1)
    assert report.details["schemas"] == ["recordio-detection"] and report.counts["no-boxes"] == 40
