"""CSV files without a header that we know, and rows that stand for backgrounds."""

import re

import pytest

from recordkit import RecordkitError, audit, convert, diff, info
from tests.support.images import jpeg
from tests.support.sources import put

BOXES = [("a.jpg", "cat", 8, 6, 40, 30), ("b.jpg", "dog", 30, 20, 60, 44), ("c.jpg", "cat", 40, 2, 50, 10)]


def table(folder, row, header="", separator=",", encoding="utf-8"):
    lines = [header] * bool(header)
    for seed, (name, label, x0, y0, x1, y1) in enumerate(BOXES):
        put(folder / name, jpeg(seed))
        sizes = {"w": x1 - x0, "h": y1 - y0, "cx": (x0 + x1) / 2, "cy": (y0 + y1) / 2, "id": seed % 2 + 1}
        fractions = {"u0": x0 / 64, "v0": y0 / 48, "u1": x1 / 64, "v1": y1 / 48}
        split = "VALIDATION" if seed == 2 else "TRAIN"
        lines.append(row.format(name=name, label=label, x0=x0, y0=y0, x1=x1, y1=y1, split=split, **sizes, **fractions))
    return put(folder / "labels.csv", "\r\n".join(lines).replace(",", separator).encode(encoding))


def advised(path):
    with pytest.raises(RecordkitError) as refusal:
        audit(path, jobs=1)
    return re.search(r"--columns (\S+)$", str(refusal.value))[1]


def boxes_in(path, out, columns):
    convert(path, out, to="voc", columns=columns, jobs=1)
    texts = (path.read_text() for path in sorted(out.rglob("*.xml")))
    return [tuple(round(float(n)) for n in re.findall(r"<[xy]m..>(.*?)<", text)) for text in texts]


@pytest.mark.parametrize(
    "layout",
    [
        {"row": "{name},{x0},{y0},{x1},{y1},{label}"},
        {"row": "{name},{x0},{y0},{x1},{y1},{label}", "separator": ";", "encoding": "utf-16"},
        {"row": "{name},{x0},{y0},{x1},{y1},{id}"},
        {"row": "{name},64,48,{label},{x0},{y0},{x1},{y1}"},
        {"row": "{split},gs://bucket/{name},{label},{u0},{v0},,,{u1},{v1},,"},
        {"row": "{split},{name},{label},{u0},{v0},{u1},{v0},{u1},{v1},{u0},{v1}"},
        {"row": "{label},{x0},{y0},{w},{h},{name}"},
        {"row": "{name},{label},{x0},{y0},{x1},{y1}", "header": "Bild,Klasse,links,oben,rechts,unten"},
        {"row": "{name},{label},{x0},{y0},{w},{h}", "header": "file,label,x,y,width,height", "encoding": "utf-8-sig"},
        {"row": "7,{name},{label},{cx},{cy},{w},{h}", "header": ",image,class,x_center,y_center,w,h"},
        {"row": '{name},64,48,"[{x0}, {y0}, {w}, {h}]"', "header": "image_id,width,height,bbox"},
    ],
)
def test_the_advised_columns_give_the_true_boxes(tmp_path, out, layout):
    path = table(tmp_path / "data", **layout)
    assert boxes_in(path, out, advised(path)) == [box[2:] for box in BOXES]


def test_model_makers_first_column_is_the_split(tmp_path):
    table(tmp_path, "{split},{name},{label},{u0},{v0},,,{u1},{v1},,")
    put(tmp_path / "classes.csv", "cat,0\ndog,1\n")
    report = audit(tmp_path, columns=advised(tmp_path / "labels.csv"), jobs=1)
    assert report.ok and report.details["read_as"][0]["splits"] == {"train": 2, "validation": 1}


@pytest.mark.parametrize("header", ["", "id,breed"])
def test_classes(tmp_path, header):
    path = table(tmp_path, "{name},{label}", header)
    (series,) = info(path, columns=advised(path), jobs=1).details["series"]
    assert {entry["name"]: entry["count"] for entry in series["classes"]} == {"cat": 2, "dog": 1}


@pytest.mark.parametrize(("first", "records"), [("Foto;Art", 3), ("lost;cat", 4)])
def test_an_unknown_header_above_names_without_a_suffix_is_no_class(tmp_path, first, records):
    path = table(tmp_path, "{name},{label}", first, ";")
    put(path, path.read_text().replace(".jpg", ""))
    assert audit(path, columns="filename,class", jobs=1).records == records
    (series,) = info(path, columns="filename,class", jobs=1).details["series"]
    assert {entry["name"] for entry in series["classes"]} == {"cat", "dog"}


@pytest.mark.parametrize("title", ["sep=,", "Boxes of March,,,,,", "# Exported: 2024-03-01\r\n# By: a tool"])
def test_titles_above_an_unknown_header_are_passed_over(tmp_path, title):
    path = table(tmp_path, "{name},{label},{x0},{y0},{w},{h}", f"{title}\r\nBild,Art,links,oben,breit,hoch")
    report = audit(path, columns="filename,class,x,y,w,h", jobs=1)
    assert report.ok and report.records == len(BOXES)


@pytest.mark.parametrize(
    ("columns", "text"),
    [
        ("filename,class", "a,cat\nimage (2),dog"),
        ("filename,class,x,y,w,h", "a,None,None,None,None,None\nimage (2),dog,1,1,9,9"),
    ],
)
def test_data_is_not_taken_for_a_header(tmp_path, columns, text):
    for seed, name in enumerate(["a.jpg", "image (2).jpg"]):
        put(tmp_path / name, jpeg(seed))
    assert audit(put(tmp_path / "labels.csv", text), columns=columns, jobs=1).records == 2


def test_the_names_stand_in_for_a_header_that_is_wrong(tmp_path, out):
    path = table(tmp_path / "data", "{name},{label},{x0},{y0},{x1},{y1}", "filename,class,xmin,xmax,ymin,ymax")
    assert boxes_in(path, out, "filename,class,xmin,ymin,xmax,ymax") == [box[2:] for box in BOXES]
    assert diff(path, out, columns="filename,class,xmin,ymin,xmax,ymax", jobs=1).ok
    assert audit(path, columns=["path", "label", "x1", "y1", "x2", "y2"], jobs=1).ok


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        ("filename,kind", "has 'kind'"),
        ("filename,class,class", "twice"),
        ("filename,xmin,ymin,xmax,class", "needs filename"),
        ("filename,class", "another number"),
    ],
)
def test_names_that_do_not_fit_are_refused(tmp_path, columns, words):
    with pytest.raises(RecordkitError, match=words):
        audit(table(tmp_path, "{name},{x0},{y0},{x1},{y1},{label}"), columns=columns, jobs=1)


@pytest.mark.parametrize(
    "row", ["0,0,0,0,None", "0.0,0.0,0.0,0.0,background", ",,,,No finding", "-1,-1,-1,-1,", ",,,,"]
)
def test_a_placeholder_row_is_a_background(tmp_path, out, row):
    path = table(tmp_path / "data", "{name},{x0},{y0},{x1},{y1},{label}", "filename,xmin,ymin,xmax,ymax,class")
    for n in range(5):
        put(path.parent / f"{n}.jpg", jpeg(10 + n))
        put(path, f"{path.read_text()}\n{n}.jpg,{row}")
    report = audit(path, jobs=1)
    assert (report.counts, report.diagnoses) == ({"no-boxes": 5}, [])
    assert convert(path, out, keep_empty=True, jobs=1).written == 8
    assert re.findall('name: "(.*)"', (out / "label_map.pbtxt").read_text()) == ["cat", "dog"]


@pytest.mark.parametrize("named", ["wider_face_split/wider_face_train_bbx_gt.txt", "."])
def test_wider_faces_list_is_named(tmp_path, named):
    for n, event in enumerate(("0--Parade", "1--Handshaking")):
        put(tmp_path / f"WIDER_train/images/{event}/{n}.jpg", jpeg(n))
    put(tmp_path / "wider_face_split/wider_face_train_bbx_gt.txt", "0--Parade/0.jpg\n1\n4 3 12 14 0 0 0 0 0 0 \n")
    with pytest.raises(RecordkitError, match="WIDER FACE"):
        audit(tmp_path / named, jobs=1)
