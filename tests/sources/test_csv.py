"""labels.csv, as scripts, people and spreadsheets save it."""

import pytest

from recordkit import audit, convert
from recordkit.core.errors import UsageError
from tests.support.reading import boxes, dataset, messages, photos, read
from tests.support.sources import put

HEADER = "filename,width,height,class,xmin,ymin,xmax,ymax\n"
CLEAN = HEADER + "a.jpg,64,48,cat,8.5,12,32,36\nb.jpg,64,48,dog,1,2,30,40\na.jpg,64,48,dog,2,2,9,9\n"
EXPECTED = {"a.jpg": [("cat", (8.5, 12, 32, 36)), ("dog", (2, 2, 9, 9))], "b.jpg": [("dog", (1, 2, 30, 40))]}
SEMICOLONS = CLEAN.replace(",", ";")


def saved(folder, text):
    return put(photos(folder, "images/a.jpg", "images/b.jpg") / "labels.csv", text)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        SEMICOLONS.replace("8.5", "8,5"),
        "sep=;\n" + SEMICOLONS,
        CLEAN.replace("8.5", '"8,5"'),
        CLEAN.replace(",", "\t").encode("utf-16"),
        "\ufeff" + CLEAN.replace("\n", "\r\n").replace(",", ", "),
        "My labels,,,\n\n" + CLEAN.replace("\n", "\n,,,,,,,\n\n"),
        "\n".join(",".join(line.split(",")[::-1]) for line in CLEAN.splitlines()),
        CLEAN.replace(HEADER, "File Name,WIDTH,Height,Label,X_min (px),y-min,x2,Y2\n"),
        CLEAN.replace("b.jpg", HEADER + "b.jpg"),
    ],
)
def test_every_usual_form_gives_the_clean_result(tmp_path, text):
    found = dataset(saved(tmp_path, text))
    assert (boxes(found), messages(found), found.notes) == (EXPECTED, [], [])


def test_fractions_empty_images_and_other_columns(tmp_path):
    text = "filename,class,xmin,ymin,xmax,ymax,who\na.jpg,cat,0.25,0.25,0.5,1,me\nb.jpg,,,,,\n"
    found = dataset(saved(tmp_path, text))
    assert boxes(found) == {"a.jpg": [("cat", (0.25, 0.25, 0.5, 1))], "b.jpg": []}
    assert not found.splits["train"][0].in_pixels
    assert "fractions" in found.notes[0] and "column 'who'" in found.notes[1]


@pytest.mark.parametrize(("other", "xmax"), [("8,5", 1250), ("8.5", 1.25)])
def test_the_other_numbers_tell_what_a_point_means(tmp_path, other, xmax):
    found = dataset(saved(tmp_path, SEMICOLONS.replace("8.5", other).replace(";30;", ";1.250;")))
    assert boxes(found)["b.jpg"] == [("dog", (1, 2, xmax, 40))]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("8.5", "8,5"), "line 2: it has 9 cells, but the header has 8"),
        (CLEAN.replace("8.5", "n/a"), "line 2: xmin is 'n/a', not a number"),
        (CLEAN.replace("8.5", '"1,250"'), "line 2: xmin is '1,250', which may be a decimal or thousands"),
        (SEMICOLONS.replace("8.5", "1.250"), "line 2: xmin is '1.250', which may be a decimal or thousands"),
        (CLEAN.replace("b.jpg", ""), "line 3: it names no image"),
        (CLEAN.replace("64,48,cat", "60,48,cat"), "60x48 in line 2 but 64x48 in line 4"),
    ],
)
def test_a_row_that_cannot_be_read_is_named(tmp_path, text, cause):
    (message,) = messages(dataset(saved(tmp_path, text)))
    assert cause in message


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.removeprefix(HEADER), "no header row"),
        (CLEAN.replace("ymax", "z"), "lacks ymax"),
        ("filename,class,x,y,w,h\na.jpg,cat,1,2,3,4\n", "lacks xmin, ymin, xmax, ymax"),
    ],
)
def test_a_file_without_the_columns_is_refused(tmp_path, text, cause):
    with pytest.raises(UsageError, match=cause):
        read(saved(tmp_path, text))


@pytest.mark.parametrize(
    ("table", "image"),
    [("#/_annotations.csv", "#/a.jpg"), ("data/#_labels.csv", "images/#/a.jpg"), ("#.csv", "photos/2024/#/a.jpg")],
)
def test_a_folder_of_splits(tmp_path, out, table, image):
    photos(tmp_path, image.replace("#", "train"), image.replace("#", "valid"))
    for split, name in (("train", "dog"), ("valid", "cat")):
        put(tmp_path / table.replace("#", split), f"{HEADER}a.jpg,64,48,{name},1,2,30,40\n")
    put(tmp_path / "all.csv", f"{HEADER}a.jpg,64,48,dog,1,2,30,40\n")
    found = dataset(tmp_path)
    assert {split: [s.image_file.path for s in samples] for split, samples in found.splits.items()} == {
        split: [str(tmp_path / image.replace("#", split))] for split in ("train", "valid")
    }
    assert [category.name for category in found.categories] == ["cat", "dog"]
    assert "again" in found.left_out[str(tmp_path / "all.csv")]


def test_it_converts_to_shards_that_pass_the_audit(tmp_path, out):
    assert convert(saved(tmp_path / "data", CLEAN), out, jobs=1).written == 2
    assert audit(out, jobs=1).ok


def test_a_class_for_each_image_and_a_column_of_splits(tmp_path):
    found = dataset(saved(tmp_path, "image;label;split\na;dog;Train\nb;cat;../x\n").parent)
    assert found.task == "classification"
    assert {split: [s.label for s in samples] for split, samples in found.splits.items()} == {"train": [1], "x": [0]}


def test_a_table_of_classes_that_gives_way_to_folders_is_named(tmp_path):
    put(photos(tmp_path, "part1/a.jpg", "part2/b.jpg") / "labels.csv", "filename,class\na.jpg,cat\nb.jpg,cat\n")
    assert "also holds a classification CSV dataset" in " ".join(read(tmp_path).notes)


def test_open_images_minus_one_is_no_mark(tmp_path):
    header = "ImageID,LabelName,Confidence,XMin,XMax,YMin,YMax,IsOccluded,IsTruncated,IsGroupOf\n"
    rows = "a,cat,1,0.1,0.5,0.2,0.6,-1,-1,-1\na,dog,1,0.1,0.5,0.2,0.6,0,1,1\nb,dog,0,0.1,0.5,0.2,0.6,0,0,0\n"
    first, second = dataset(saved(tmp_path, header + rows)).samples()
    assert [(thing.crowd, thing.truncated) for thing in first.objects] == [(False, False), (True, True)]
    assert second.objects == []


def test_a_confidence_of_zero_means_that_the_class_is_absent(tmp_path):
    rows = "a,human,cat,0\na,human,dog,1\nb,human,cat,0.0\n"
    found = dataset(saved(tmp_path, "ImageID,Source,LabelName,Confidence\n" + rows))
    assert [sample.label_name for sample in found.samples()] == ["dog", None]
    assert messages(found) == ["its rows name only classes that it has not"]


@pytest.mark.parametrize(
    ("header", "row", "box"),
    [
        ("x1,y1,x2,y2,x3,y3,x4,y4", "20,2,40,10,30,30,10,22", (10, 2, 40, 30)),
        ("X1,X2,X3,X4,X5,Y1,Y2,Y3,Y4,Y5", "20,40,30,10,5,2,10,30,22,9", (5, 2, 40, 30)),
        ("x1,y1,x2,y2,x3,y3,x4,y4", "1,2,30,40,,,,", (1, 2, 30, 40)),
        ("xmin,ymin,xmax,ymax,x1,y1,x2,y2,x3,y3", "1,2,30,40,5,5,6,6,50,45", (1, 2, 30, 40)),
    ],
)
def test_numbered_points_give_the_box_around_them_all(tmp_path, header, row, box):
    assert boxes(dataset(saved(tmp_path, f"filename,class,{header}\na.jpg,cat,{row}\n"))) == {"a.jpg": [("cat", box)]}
