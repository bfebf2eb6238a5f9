"""Inputs that a reader once took for something else, and converted to wrong labels without a word."""

import json
import zipfile
import zlib

import numpy as np
import pytest
from PIL import Image

from recordkit import RecordkitError, audit, convert
from tests.support import shards
from tests.support.images import jpeg, noise, pixels, save
from tests.support.masks import MASK, ids, png
from tests.support.reading import dataset, read
from tests.support.sources import put


def mask_of(record):
    return pixels(record[MASK][0])[..., 0]


@pytest.mark.parametrize("photos", ["imgsFine/leftImg8bit", "camera"])
def test_a_tree_of_masks_is_not_a_class(tmp_path, photos):
    for number in range(3):
        put(tmp_path / f"{photos}/train/{number}_leftImg8bit.png", save(noise(number), "PNG"))
        for kind in ("labelIds", "instanceIds", "color"):
            put(tmp_path / f"gtFine/train/{number}_gtFine_{kind}.png", png(ids()))
    found = dataset(tmp_path)
    assert found.task == "segmentation"
    assert [s.class_mask_file.path[-21:] for s in found.samples()] == [f"{n}_gtFine_labelIds.png" for n in range(3)]


@pytest.mark.parametrize("to", ["tfrecord", "yolo", "rec"])
def test_no_band_of_a_multispectral_tiff_is_lost(tmp_path, out, to):
    pages = [noise(page, mode="L") for page in range(10)]
    put(tmp_path / "in/images/train/a.tiff", save(pages[0], "TIFF", save_all=True, append_images=pages[1:]))
    put(tmp_path / "in/labels/train/a.txt", "0 0.5 0.5 0.2 0.2\n")
    put(tmp_path / "in/data.yaml", "train: images/train\nchannels: 10\nnames: [cat]\n")
    with pytest.raises(RecordkitError) as raised:
        convert(tmp_path / "in", out, to=to, jobs=1)
    assert "10 pages or bands" in str(raised.value.report) and not out.exists()


@pytest.mark.parametrize("named", ["", "data.yaml"])
def test_masks_dir_and_label_mapping_give_named_classes(tmp_path, out, named):
    stored = np.zeros((48, 64), np.uint8)
    stored[:10], stored[10:20], stored[20:30] = 7, 8, 26
    for seed, split in enumerate(("train", "val")):
        put(tmp_path / f"in/images/{split}/a.jpg", jpeg(seed))
        put(tmp_path / f"in/truth/{split}/a.png", png(stored))
    mapping = "label_mapping: {-1: ignore_label, 0: ignore_label, 7: 0, 8: 1, 26: 2}"
    text = f"train: images/train\nval: images/val\nmasks_dir: truth\nnames: [road, pavement, car]\n{mapping}\n"
    put(tmp_path / "in/data.yaml", text)
    assert audit(tmp_path / "in" / named, jobs=1).counts == {}
    convert(tmp_path / "in" / named, out, jobs=1)
    (record,) = shards.by_name(list(out.glob("val-*"))).values()
    assert mask_of(record)[[0, 10, 20, 30], 0].tolist() == [0, 1, 2, 255]
    assert (out / "labels.txt").read_text() == "0:road\n1:pavement\n2:car\n"


def zip_in_a_code_page(path, with_extra):
    """zipfile writes only ASCII or flagged UTF-8, so stand-ins of the same length are replaced afterwards."""
    names = {"QQ": "猫", "ZZ": "狗"}
    with zipfile.ZipFile(path, "w") as archive:
        for seed, (stand_in, name) in enumerate(names.items()):
            info, field = zipfile.ZipInfo(f"{stand_in}/a.jpg"), f"{name}/a.jpg".encode()
            checksum = zlib.crc32(f"{name}/a.jpg".encode("gbk")).to_bytes(4, "little")
            info.extra = (
                b"up" + (5 + len(field)).to_bytes(2, "little") + b"\1" + checksum + field if with_extra else b""
            )
            archive.writestr(info, jpeg(seed))
    for stand_in, name in names.items():
        path.write_bytes(path.read_bytes().replace(f"{stand_in}/a".encode(), f"{name}/a".encode("gbk")))
    return path


def test_no_code_page_of_a_zip_is_guessed(tmp_path):
    with pytest.raises(RecordkitError, match="a name in a code page that the zip does not state"):
        read(zip_in_a_code_page(tmp_path / "bare.zip", False))
    assert {c.name for c in dataset(zip_in_a_code_page(tmp_path / "told.zip", True)).categories} == {"猫", "狗"}


def test_the_shapes_of_a_group_are_painted_in_the_order_of_the_file(tmp_path, out):
    def shape(label, group, *corners):
        return {"label": label, "group_id": group, "shape_type": "rectangle", "points": [corners[:2], corners[2:]]}

    drawn = [shape("person", 1, 2, 2, 20, 20), shape("sofa", None, 10, 10, 60, 40), shape("person", 1, 30, 20, 50, 30)]
    put(tmp_path / "in/a.jpg", jpeg())
    put(tmp_path / "in/a.json", json.dumps({"shapes": drawn, "imagePath": "a.jpg"}))
    convert(tmp_path / "in", out, task="segmentation", to="folders", jobs=1)
    mask = Image.open(out / "train/masks/a.png")
    assert [mask.getpixel(point) for point in ((5, 5), (15, 15), (40, 25))] == [15, 18, 15]  # As in VOC.


@pytest.mark.parametrize("whole", ["task", "job"])
def test_the_subset_of_a_cvat_task_is_its_split(tmp_path, out, whole):
    for seed, subset in enumerate(("Train", "Validation")):
        image = f'<image name="{seed}.jpg"><box label="cat" xtl="3" ytl="4" xbr="30" ybr="40"/></image>'
        meta = f"<meta><{whole}><subset>{subset}</subset></{whole}></meta>"
        put(tmp_path / f"in/part{seed}/annotations.xml", f"<annotations>{meta}{image}</annotations>")
        put(tmp_path / f"in/part{seed}/images/{seed}.jpg", jpeg(seed))
    series = convert(tmp_path / "in", out, jobs=1).details["series"]
    assert [(own["name"], own["records"]) for own in series] == [("train", 1), ("validation", 1)]
