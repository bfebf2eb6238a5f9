"""Marks are made as the page makes them, applied by the command that it shows, and read back by others' code."""

import json
import shlex
import shutil
import signal
import struct
from pathlib import Path
from xml.etree import ElementTree

import psutil
import pytest

import recordkit
from recordkit import RecordkitError, storage
from tests.support import packs, shards
from tests.support.images import jpeg
from tests.support.running import SHAPES, TESTDATA, cli, snapshot
from tests.support.sources import Coco, put, voc, voc_object, yolo
from tests.support.viewing import get, mark, served

MARKS = "recordkit-marks.json"
NAMES = ["cat", "dog & <pup>"]
CAT, DOG = NAMES
LEFTS = (8, 16, 24)
BEFORE = {number: [(CAT, 8), (DOG, 16), (CAT, 24)] for number in range(5)} | {5: [(CAT, 8)]}
AFTER = {0: [(DOG, 16), (DOG, 24)], 2: BEFORE[2], 3: [(CAT, 8), (CAT, 16), (CAT, 24)], 4: BEFORE[4], 5: []}
"""The class and the left edge of each object, by the number of its image."""


def write_coco(folder):
    coco = Coco(folder, 0, list(enumerate(NAMES, 1)))
    for number, objects in BEFORE.items():
        coco.add(f"{number}.jpg", boxes=[[left, 12, 16, 12] for _, left in objects])
        for entry, (name, _) in zip(coco.annotations[-len(objects) :], objects, strict=True):
            entry["category_id"] = NAMES.index(name) + 1
    coco.save()


def read_coco(folder):
    from pycocotools.coco import COCO

    coco = COCO(next(folder.rglob("[!.]*.json")))
    return {
        int(image["file_name"][0]): [(coco.cats[a["category_id"]]["name"], a["bbox"][0]) for a in coco.imgToAnns[key]]
        for key, image in coco.imgs.items()
    }


def write_voc(folder):
    escaped = {CAT: CAT, DOG: "dog &amp; &lt;pup&gt;"}
    objects = {
        str(n): "".join(voc_object(escaped[c], (x, 12, x + 16, 24)) for c, x in own) for n, own in BEFORE.items()
    }
    voc(folder, 0, **objects)


def read_voc(folder):
    objects = {int(path.stem): ElementTree.parse(path).findall("object") for path in folder.rglob("*.xml")}
    return {n: [(o.findtext("name"), int(o.findtext("bndbox/xmin"))) for o in own] for n, own in objects.items()}


def write_yolo(folder):
    rows = {str(n): [f"{NAMES.index(c)} {(x + 8) / 64} 0.5 0.25 0.25\n" for c, x in own] for n, own in BEFORE.items()}
    yolo(folder, 0, names="\n".join(NAMES), **{stem: "".join(own) for stem, own in rows.items()})


def read_yolo(folder):
    rows = {int(path.stem): map(str.split, path.read_text().splitlines()) for path in folder.glob("labels/*.txt")}
    return {n: [(NAMES[int(row[0])], float(row[1]) * 64 - 8) for row in own] for n, own in rows.items()}


def write_shards(folder):
    def record(number, objects):
        boxes, names = [(x / 64, 0.25, x / 64 + 0.25, 0.5) for _, x in objects], [name for name, _ in objects]
        return shards.detection(number, boxes, [NAMES.index(name) + 1 for name in names], more={shards.TEXT: names})

    shards.write(folder / "train.tfrecord.gz", [record(*entry) for entry in BEFORE.items()], "GZIP")


def read_shards(folder):
    (path,), found = folder.glob("*.tfrecord*"), {}
    for name, record in shards.by_name(path, "GZIP" if path.suffix == ".gz" else "").items():
        names = [text.decode() for text in record[shards.TEXT]]
        assert names == [NAMES[label - 1] for label in record[shards.LABEL]]
        found[int(name[0])] = [(name, 64 * x) for name, x in zip(names, record[shards.BOX + "xmin"], strict=True)]
    return found


def write_pack(folder):
    rows = {
        n: [v for c, x in own for v in (NAMES.index(c), x / 64, 0.25, x / 64 + 0.25, 0.5)] for n, own in BEFORE.items()
    }
    packs.write(folder, [(number, [2, 5, *values], jpeg(number)) for number, values in rows.items()])
    put(folder / "train.classes.txt", "\n".join(NAMES))


def labels_and_images(folder):
    data = (folder / "train.rec").read_bytes()
    for key, start in (map(int, line.split()) for line in (folder / "train.idx").read_text().splitlines()):
        length, count, label = struct.unpack_from("<IIf", data, start + 4)
        labels = struct.unpack_from(f"<{count}f", data, start + 32) or (label,)
        yield key, labels, data[start + 32 + 4 * count : start + 8 + length]


def read_pack(folder):
    return {
        key: [(NAMES[int(labels[at])], 64 * labels[at + 1]) for at in range(2, len(labels), 5)]
        for key, labels, _ in labels_and_images(folder)
    }


def run_the_command(viewer):
    cli(*shlex.split(viewer.command)[1:], "--jobs", 1)
    return Path("reviewed")


@pytest.mark.parametrize("form", ["coco", "voc", "yolo", "shards", "pack"])
def test_exactly_what_is_marked_changes(form, view, tmp_path):
    globals()[f"write_{form}"](tmp_path / "data")
    before, viewer = snapshot(tmp_path / "data"), view("data")
    mark(viewer.url, [[0, 0], [1, None], [5, 0]])
    mark(viewer.url, [[0, 2], [1, 0], [2, 1]], "change class", DOG)  # The last one is of that class already.
    mark(viewer.url, [[3, 1], [4, 1]], "change class", CAT)
    mark(viewer.url, [[4, 1]], "unmark")
    assert "recordkit repair data" in viewer.command
    assert globals()[f"read_{form}"](run_the_command(viewer)) == AFTER
    assert snapshot(tmp_path / "data") == before
    if form != "pack":  # Its images have no names.
        report = recordkit.convert("data", "converted", marks=MARKS, keep_empty=True, jobs=1)
        assert read_shards(Path("converted")) == AFTER
        assert report.details["marks"] == {"records": 1, "objects": 2, "classes": 3} and not report.refused


@pytest.mark.parametrize("moves_a_face", [False, True])
def test_a_pack_of_faces_keeps_its_identities_together(moves_a_face, view, tmp_path):
    packs.write(tmp_path / "faces", packs.insightface(3, 2))
    viewer = view("faces")
    mark(viewer.url, [[5, None]])
    mark(viewer.url, [[0, None]] * moves_a_face, "change class", "2")
    records = {key: (labels, image) for key, labels, image in labels_and_images(run_the_command(viewer))}
    faces = [(records[key][0][0], records[key][1]) for key in range(1, 6)]
    expected = [(2 * moves_a_face, jpeg(1)), (0, jpeg(2)), (1, jpeg(3)), (1, jpeg(4)), (2, jpeg(5))]
    assert faces == sorted(expected, key=lambda face: face[0])
    ranges = [(1, 2), (2, 4), (4, 6)] if moves_a_face else [(1, 3), (3, 5), (5, 6)]
    assert [records[key][0] for key in (0, 6, 7, 8)] == [(6, 9), *ranges]
    if moves_a_face:
        with pytest.raises(RecordkitError, match=r"recordkit convert faces .* --layout insightface"):
            recordkit.repair("faces", "other", marks=MARKS, jobs=1)


def test_an_image_moves_to_the_folder_of_its_new_class(view, tmp_path):
    for seed, name in enumerate(["cat/1.jpg", "cat/2.jpg", "cat/3.jpg", "dog/1.jpg", "dog/4.jpg"]):
        put(tmp_path / "pets" / name, jpeg(seed))
    viewer = view("pets")
    mark(viewer.url, [[1, None]], "change class", "dog")
    mark(viewer.url, [[3, None]])
    assert "no class 'cow'" in mark(viewer.url, [[0, None]], "change class", "cow", status=400)
    found = {(path.parent.name, path.read_bytes()) for path in run_the_command(viewer).rglob("*.jpg")}
    assert found == {("cat", jpeg(0)), ("dog", jpeg(1)), ("cat", jpeg(2)), ("dog", jpeg(4))}


def test_rows_of_a_table_are_left_out(view, tmp_path):
    rows = [shards.example({"n": number}) for number in range(5)]
    viewer = view(shards.write(tmp_path / "data/table.tfrecord", rows))
    mark(viewer.url, [[1, None], [4, None]])
    recordkit.convert("data", "converted", marks=MARKS, shuffle=False, jobs=1)
    for path in (run_the_command(viewer) / "table.tfrecord", Path("converted")):
        assert shards.payloads(path) == [rows[0], rows[2], rows[3]]


def test_marks_follow_data_that_has_moved_and_refuse_data_that_has_changed(view, tmp_path):
    write_yolo(tmp_path / "data")
    mark(view("data").url, [[0, 0], [1, None]])
    Path("data").rename("moved")
    assert recordkit.convert("moved", "out", marks=MARKS, jobs=1).written == 5
    labels = Path("moved/labels/0.txt")
    labels.write_text("".join(reversed(labels.read_text().splitlines(keepends=True))))
    for job in (recordkit.convert, recordkit.repair):
        with pytest.raises(RecordkitError, match=r"changed since these were marked: data/images/0.jpg:0\."):
            job("moved", "refused", marks=MARKS, jobs=1)
    assert not Path("refused").exists()


def test_a_mark_on_a_copy_never_reaches_its_namesake(view, tmp_path):
    write_yolo(tmp_path / "train")
    shutil.copytree("train", "val")
    mark(view("val").url, [[0, None]])
    with pytest.raises(RecordkitError, match="belongs to other data"):
        recordkit.convert("train", "out", marks=MARKS, jobs=1)


ONE = {"address": f"{TESTDATA}/faulty/train-00000-of-00002.tfrecord#1", "hash": "0" * 16, "action": "leave out"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "cannot be read as marks"),
        ('{"version": 1, "marks": [\n{"addr', "truncated"),
        (SHAPES.read_text(), "missing required field `version`"),
        ('{"version": 2, "marks": {}}', "it has version 2"),
        (json.dumps({"version": 1, "marks": [ONE | {"action": "change class"}]}), '"class" goes with'),
        (json.dumps({"version": 1, "marks": [ONE | {"address": "a.tfrecord#1"}]}), "belongs to other data"),
        (json.dumps({"version": 1, "marks": [ONE]}), "has changed"),
    ],
    ids=["empty", "cut", "coco", "newer", "incomplete", "foreign", "changed"],
)
def test_an_unfit_file_is_refused_and_kept(content, cause, view, tmp_path):
    viewer = view(TESTDATA / "faulty")
    put(tmp_path / MARKS, content)
    with pytest.raises(RecordkitError, match=cause):
        view(TESTDATA / "faulty")
    assert cause in mark(viewer.url, [[0, None]], status=400)  # It has appeared under a viewer that runs.
    assert cause in get(viewer.url, "state")["failure"]
    assert (tmp_path / MARKS).read_text() == content


def test_no_mark_is_lost_to_another_viewer_a_full_disk_or_a_kill(view, tmp_path):
    def saved():
        lines = (tmp_path / MARKS).read_text().splitlines()[1:-1]
        return [json.loads(line.rstrip(","))["address"].rpartition("#")[2] for line in lines]

    with served(TESTDATA / "faulty", "--jobs", 1, cwd=tmp_path) as (process, url):
        other = view(TESTDATA / "faulty")
        for row, viewer in enumerate([url, other.url, url]):
            mark(viewer, [[row, None]])
        assert get(other.url, "state")["marks"] == 3
        psutil.Process(process.pid).rlimit(psutil.RLIMIT_FSIZE, ((tmp_path / MARKS).stat().st_size,) * 2)
        assert "File too large" in mark(url, [[3, None]], status=503)
        assert get(url, "state")["marks"] == 3
        process.send_signal(signal.SIGKILL)
    assert saved() == ["0", "1", "2"] and [path.name for path in tmp_path.iterdir()] == [MARKS]
    items = get(view(TESTDATA / "faulty").url, "items", mark="any", length=9)["items"]
    assert [item["row"] for item in items] == [0, 1, 2]


def test_marks_of_moved_data_are_not_compared_with_every_namesake(view, tmp_path, monkeypatch):
    for number in range(100):
        put(tmp_path / f"faces/{number}/1.jpg", jpeg(number))
    mark(view("faces").url, [[row, None] for row in range(99)])
    Path("faces").rename("moved")
    asked, absolute = [], storage.absolute
    monkeypatch.setattr(storage, "absolute", lambda path: asked.append(path) or absolute(path))
    assert recordkit.convert("moved", "out", marks=MARKS, jobs=1).written == 1
    assert len(asked) < 1000
