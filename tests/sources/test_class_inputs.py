"""Class folders below split folders, and InsightFace's lists."""

import pytest

from recordkit import audit, pack
from tests.support.reading import dataset, messages, photos
from tests.support.sources import put


def classes(found):
    names = {category.id: category.name for category in found.categories}
    return {split: [(s.label, names[s.label]) for s in samples] for split, samples in found.splits.items()}


@pytest.mark.parametrize(
    "layout",
    ["{split}/{name}", "data/{split}/{name}", "{split}/{split}/{name}", "{split}/{name}/images", "{name}/{split}"],
)
def test_splits_share_their_ids(tmp_path, layout):
    members = [("train", "cat"), ("train", "dog"), ("val", "dog"), ("val", "ant")]
    photos(tmp_path, *(layout.format(split=split, name=name) + "/1.jpg" for split, name in members))
    assert classes(dataset(tmp_path)) == {"train": [(0, "cat"), (1, "dog")], "val": [(1, "dog"), (2, "ant")]}


def test_other_splits_and_unlabelled_images(tmp_path):
    found = dataset(photos(tmp_path, "train/bus/1.jpg", "train/train/1.jpg", "holdout/bus/1.jpg", "test/1.jpg"))
    assert classes(found) == {"holdout": [(0, "bus")], "train": [(0, "bus"), (1, "train")]}
    assert "no split's class folder" in found.left_out[f"{tmp_path}/test/1.jpg"]


@pytest.mark.parametrize(
    "names", [("bus", "train"), ("bus/red", "train/steam", "train/tram"), ("test tube", "toy train")]
)
def test_a_class_may_be_named_like_a_split(tmp_path, names):
    assert classes(dataset(photos(tmp_path, *(f"{name}/1.jpg" for name in names)))) == {"train": list(enumerate(names))}


def test_insightface_list(tmp_path):
    photos(tmp_path, "ann/1.jpg", "bob/1.jpg")
    faces = put(tmp_path / "train.lst", "1\t/data/faces/ann/1.jpg\t0\n1\tbob/1.jpg\t1\n")
    assert [(s.name, s.label) for s in dataset(faces).splits["train"]] == [("ann/1.jpg", 0), ("bob/1.jpg", 1)]
    assert pack(faces, tmp_path / "out/train.rec", jobs=1).written == 2
    found = dataset(put(faces, "0\tann/1.jpg\t0\t1\t1\t9\t9\n1\tbob/1.jpg\n"))
    assert "line 2" in messages(found)[0] and "not aligned" in found.notes[0] and "landmarks" in found.notes[1]


@pytest.mark.parametrize("name", ["cat", "cat/1.jpg/2.jpg", "x" * 300 + ".jpg"], ids=["folder", "below-a-file", "long"])
def test_a_line_that_can_name_no_file_is_a_missing_image(tmp_path, name):
    path = put(photos(tmp_path, "cat/1.jpg") / "train.lst", f"0\t0\tcat/1.jpg\n1\t0\t{name}\n")
    assert audit(path, jobs=1).counts["image-missing"] == 1


def test_a_list_beside_class_folders_is_named(tmp_path):
    put(photos(tmp_path, "cat/1.jpg", "dog/1.jpg") / "a.lst", "0\t0\tcat/1.jpg\n")
    assert "name the .lst file to read it" in " ".join(audit(tmp_path, jobs=1).notes)


def test_a_list_of_faces_with_a_title_quotes_and_decimal_points(tmp_path):
    path = put(photos(tmp_path, "a.jpg", "b.jpg") / "train.lst", 'My faces\n"1"\t"a.jpg"\t"0"\n1.0\tb.jpg\t7.0\n')
    found = dataset(path)
    assert [sample.label for sample in found.splits["train"]] == [None, 0, 7] and "line 1" in messages(found)[0]
