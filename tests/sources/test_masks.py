"""Photos with mask images, in the layouts that they come in."""

import pytest

import recordkit
from recordkit.sources.masks import class_list
from tests.support.reading import photos, read
from tests.support.sources import put, voc_xml


def pairs(folder, **options):
    (dataset,) = read(folder, **options).datasets
    assert dataset.task == "segmentation"
    return {
        split: [(s.name, s.class_mask_file and s.class_mask_file.path.removeprefix(f"{folder}/")) for s in samples]
        for split, samples in dataset.splits.items()
    }


@pytest.mark.parametrize(
    ("photo", "mask", "split"),
    [
        ("images/#.jpg", "masks/#.png", "train"),
        ("Images/#.JPG", "Ground Truth/#.png", "train"),
        ("images/validation/#.jpg", "annotations/validation/#.png", "validation"),
        ("val/img/#.png", "val/labels/#_mask.png", "val"),
        ("valid/#.jpg", "valid/#_mask.png", "valid"),
        ("test/#.jpg", "test_masks/#_mask.gif", "test"),
        ("val/#.png", "valannot/#.png", "val"),
        ("val/#.png", "val_labels/#_L.png", "val"),
        ("img_dir/val/#.jpg", "ann_dir/val/#.png", "val"),
        ("images/#.jpg", "annotations/trimaps/#.png", "train"),
        ("images/image_#.jpg", "masks/mask_#.png", "train"),
        ("images/#.jpg", "masks/#.jpg.png", "train"),
        ("scans/#.tif", "masks/#.tif", "train"),
        ("segmentation/images/#.jpg", "segmentation/masks/#.png", "train"),
        ("leftImg8bit/val/ulm/#_leftImg8bit.png", "gtFine/val/ulm/#_gtFine_labelIds.png", "val"),
    ],
)
def test_layouts(tmp_path, photo, mask, split):
    photos(tmp_path, *(name.replace("#", stem) for name in (photo, mask) for stem in "12"))
    expected = [(photo.replace("#", stem).rpartition("/")[2], mask.replace("#", stem)) for stem in "12"]
    assert pairs(tmp_path) == {split: expected}


@pytest.mark.parametrize("classes", [("with_mask", "without_mask"), ("mask", "nomask"), ("label", "bottle")])
def test_classes_that_are_named_like_masks_stay_classes(tmp_path, classes):
    photos(tmp_path, *(f"{name}/{stem}.png" for name in classes for stem in "12"))
    assert read(tmp_path).datasets[0].task == "classification"


def test_what_has_no_partner_is_reported(tmp_path):
    photos(tmp_path, "train/images/a.jpg", "train/images/b.jpg", "train/masks/a.png", "train/masks/c.png")
    (dataset,) = read(photos(tmp_path, "test/images/a.jpg")).datasets
    assert [[d.rule for d in s.defects] for s in dataset.splits["train"]] == [[], ["annotation-missing"]]
    assert [(place.file[-5:], defect.rule) for place, defect in dataset.defects] == [("c.png", "annotation-orphan")]
    assert dataset.left_out[f"{tmp_path}/test/images/a.jpg"] == "as the split test has no masks"


def test_a_folder_with_boxes_and_masks_follows_the_task(tmp_path):
    for stem in "abc":
        photos(tmp_path, f"JPEGImages/{stem}.jpg", f"SegmentationObject/{stem}.png")
        put(tmp_path / f"Annotations/{stem}.xml", voc_xml(f"{stem}.jpg"))
    photos(tmp_path, "SegmentationClass/a.png", "SegmentationClass/b.png")
    for name, text in {"Main/train": "a\nb\nc", "Segmentation/train": "a", "Segmentation/val": "b"}.items():
        put(tmp_path / f"ImageSets/{name}.txt", text)
    inputs = read(tmp_path)
    assert inputs.datasets[0].task == "detection" and "--task segmentation" in inputs.notes[-1]
    assert pairs(tmp_path, task="segmentation") == {
        "train": [("a.jpg", "SegmentationClass/a.png")],
        "val": [("b.jpg", "SegmentationClass/b.png")],
    }
    assert recordkit.audit(tmp_path, task="segmentation", jobs=1).checked["mask-invalid"] == 2
    assert "mask-all-ignored" not in recordkit.audit(tmp_path, jobs=1).checked


@pytest.mark.parametrize(
    ("name", "text", "colors"),
    [
        ("classes.txt", "sky\nroad\n", {}),
        ("labels.txt", "__ignore__\nsky\nroad\n", {}),
        ("classes.txt", "1: road\n0: sky\n", {}),
        ("_classes.csv", "Pixel Value, Class\n0, sky\n1, road\n", {}),
        ("labelmap.txt", "# label:color_rgb:parts:actions\nsky:0,0,9::\nroad:5,5,5::\n", {0x000009: 0, 0x050505: 1}),
        ("label_colors.txt", "0 0 9\tsky\n5 5 5\troad\n", {0x000009: 0, 0x050505: 1}),
        ("class_dict.csv", "name;r;g;b\nsky;0;0;9\nroad;5;5;5\n", {0x000009: 0, 0x050505: 1}),
    ],
)
def test_class_lists(tmp_path, name, text, colors):
    put(tmp_path / name, text)
    put(tmp_path / "train.txt", "a\n")
    (dataset,) = read(photos(tmp_path, "images/a.jpg", "masks/a.png")).datasets
    assert dataset.origin("train").label_map.names == {0: "sky", 1: "road"}
    assert {c.colour: c.id for c in dataset.categories if c.colour is not None} == colors


@pytest.mark.parametrize(("name", "images", "classes"), [("labelme_voc", 3, 21), ("datumaro_pairs", 2, 0)])
def test_corpus(corpus, name, images, classes):
    (dataset,) = read(corpus / "segmentation" / name).datasets
    assert sum(bool(sample.class_mask_file) for sample in dataset.splits["train"]) == images
    assert (len(dataset.categories), dataset.defects) == (classes, [])


def test_photos_in_a_folder_of_their_own(tmp_path):
    photos(tmp_path, "drawn/a.png", "elsewhere/a.jpg")
    found = pairs(tmp_path / "drawn", task="segmentation", images=str(tmp_path / "elsewhere"))
    assert found == {"train": [("a.jpg", "a.png")]}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("labelmap.txt", "sky:0, 0, 9::\nwet road:5, 5, 5::\n"),
        ("label_colors.txt", '"0 0 9"\t"sky"\n"5 5 5"\t"wet road"\n'),
        ("label_colors.txt", "sky 0 0 9\nwet road;5;5;5\n"),
        ("class_dict.csv", "name,r,g,b\nsky,0.0,0.0,9.0\nwet road,5.0,5.0,5.0\n"),
    ],
)
def test_class_lists_with_colours_as_people_save_them(tmp_path, name, text):
    found = class_list.read(str(put(tmp_path / name, text)))
    assert [(entry.id, entry.name, entry.colour) for entry in found] == [(0, "sky", 9), (1, "wet road", 0x050505)]


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("labelmap.txt", "sky:0,0,9::\nroad:5,x,5::\n", "line 2: .* is not NAME:R,G,B::"),
        ("classes.txt", "My classes\n0 sky\n1 road\n", "line 1: .* is not an id and a name"),
        ("label_colors.txt", "0 0 300 sky\n", "'sky' has a value over 255"),
        ("classes.csv", "id,name\n0,\n", "line 2: name is empty"),
    ],
)
def test_an_odd_line_does_not_turn_a_class_list_into_plain_names(tmp_path, name, text, words):
    with pytest.raises(ValueError, match=words):
        class_list.read(str(put(tmp_path / name, text)))
