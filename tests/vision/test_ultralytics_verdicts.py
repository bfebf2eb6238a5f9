"""`--trainer ultralytics` against Ultralytics itself: what it refuses or drops is our error, and nothing else is."""

import os
import shutil
from pathlib import Path

import pytest

from recordkit import audit, convert, repair
from tests.support.images import jpeg, noise, png_with_bad_checksum, save, with_stray_bytes
from tests.support.running import SHAPES
from tests.support.sources import put

BOX = "0 0.5 0.5 0.25 0.5"
POLYGON = "0 0.25 0.25 0.75 0.25 0.75 0.75"
POSE = "0 0.5 0.5 0.25 0.5 0.4 0.3 2 0.5 0.4 1"
SPLITS = "train: images/train\nval: images/val\n"
NAMES = "names: [cat]\n"
STEMS = ("train/a", "train/b", "val/c")


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    """Ultralytics, kept from the network and from the user's settings."""
    home = tmp_path_factory.mktemp("ultralytics")
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {"OFFLINE": "true", "AUTOINSTALL": "false", "CONFIG_DIR": str(home)}.items():
            patch.setenv(f"YOLO_{name}", value)
        patch.chdir(home)
        from ultralytics import utils

        patch.setattr("ultralytics.data.utils.check_font", lambda name: None)  # It would download one.
        yield utils


def loaded(description, task):
    """The numbers of images and objects that training gets."""
    from ultralytics.data.dataset import YOLODataset
    from ultralytics.data.utils import check_det_dataset

    data = check_det_dataset(str(description), autodownload=False)
    sets = [YOLODataset(data[split], data=data, task=task, augment=split == "train") for split in ("train", "val")]
    for dataset in sets:
        for index in range(len(dataset)):
            dataset.load_image(index)
    return sum(map(len, sets)), sum(len(label["cls"]) for dataset in sets for label in dataset.labels)


def case(text=SPLITS + NAMES, rows=None, image=None, name="a.jpg", task="detect", then=None, objects=3, cwd=".."):
    """Three images with an object each. `rows`, `image` and `name` are those of the first."""

    def lay(root):
        usual = {"detect": BOX, "segment": POLYGON, "pose": POSE}[task]
        for seed, stem in enumerate(STEMS):
            path = root / "images" / (f"{stem}.jpg" if seed else f"train/{name}")
            put(path, jpeg(seed) if seed or image is None else image)
            put(root / f"labels/{stem}.txt", usual if seed or rows is None else rows)
        put(root / "data.yaml", text.replace("ROOT", str(root)) if isinstance(text, str) else text)
        if then:
            then(root)
        return task, objects, root / cwd

    return lay


def listed(lines, **options):
    def write(root):
        put(root / "train.txt", lines.replace("ROOT", str(root)) if isinstance(lines, str) else lines)

    return case("train: train.txt\nval: images/val\n" + NAMES, then=write, **options)


def pose(rows=None, more="kpt_shape: [2, 3]\n"):
    return case(SPLITS + NAMES + more, rows, task="pose")


def linked(*names):
    def link(root):
        for name in names:
            target = root.parent / "store" / name.replace("/", "_")
            target.parent.mkdir(exist_ok=True)
            (root / name).rename(target)
            (root / name).symlink_to(target)

    return case(then=link)


def picture(image_format, name, mode="RGB", **options):
    return case(image=save(noise(9, mode=mode), image_format, **options), name=name)


LIST = "./images/train/a.jpg\n./images/train/b.jpg\n"
CASES = {
    "plain": case(),
    "path absolute": case("path: ROOT\n" + SPLITS + NAMES),
    "path of another machine": case("path: /content/ds\n" + SPLITS + NAMES),
    "path of Windows": case("path: C:\\data\\ds\n" + SPLITS + NAMES),
    "path . from above": case("path: .\n" + SPLITS + NAMES),
    "path . from inside": case("path: .\n" + SPLITS + NAMES, cwd="."),
    "path from the working folder": case("path: ds\n" + SPLITS + NAMES),
    "path from the file": case("path: ../ds\n" + SPLITS + NAMES),
    "path empty": case("path:\n" + SPLITS + NAMES),
    "path None": case("path: None\n" + SPLITS + NAMES),
    "path a number": case("path: 2024\n" + SPLITS + NAMES),
    "splits absolute": case("path: /content\ntrain: ROOT/images/train\nval: ROOT/images/val\n" + NAMES),
    "splits with ../": case("train: ../images/train\nval: ../images/val\n" + NAMES),
    "splits with ../ in a list": case("train: [../images/train]\nval: images/val\n" + NAMES),
    "splits in lists": case("train: [images/train]\nval: [images/val]\n" + NAMES),
    "splits with backslashes": case("train: images\\train\nval: images\\val\n" + NAMES),
    "splits from the working folder": case("train: ds/images/train\nval: ds/images/val\n" + NAMES),
    "val called validation": case("train: images/train\nvalidation: images/val\n" + NAMES),
    "val called valid": case("train: images/train\nvalid: images/val\n" + NAMES),
    "val empty": case("train: images/train\nval:\n" + NAMES),
    "val without images": case(then=lambda root: (root / "images/val/c.jpg").unlink()),
    "val without labels": case(then=lambda root: shutil.rmtree(root / "labels/val"), objects=2),
    "train without labels": case(then=lambda root: shutil.rmtree(root / "labels/train"), objects=1),
    "test absent": case(SPLITS + "test: images/test\n" + NAMES),
    "names by id": case(SPLITS + "names:\n  0: cat\n"),
    "names from 1": case(SPLITS + "names:\n  1: cat\n"),
    "names with a gap": case(SPLITS + "names: {0: cat, 2: dog}\n"),
    "names in a file": case(SPLITS + "names: obj.names\n", then=lambda root: put(root / "obj.names", "cat\n")),
    "names that are numbers": case(SPLITS + "names: [0, 1]\n"),
    "names repeated": case(SPLITS + "names: [cat, cat]\n"),
    "nc alone": case(SPLITS + "nc: 1\n"),
    "nc in quotes": case(SPLITS + NAMES + "nc: '1'\n"),
    "nc with a point": case(SPLITS + NAMES + "nc: 1.0\n"),
    "nc empty": case(SPLITS + NAMES + "nc:\n"),
    "nc wrong": case(SPLITS + NAMES + "nc: 2\n"),
    "yaml with a mark": case((SPLITS + NAMES).replace("\n", "\r\n").encode("utf-8-sig")),
    "yaml with a tab": case(SPLITS + "names:\n\t0: cat\n"),
    "yaml with a Python tag": case(SPLITS + "names: !!python/tuple [cat]\n"),
    "list with ./": listed(LIST),
    "list absolute": listed(LIST.replace("./", "ROOT/")),
    "list bare from above": listed(LIST.replace("./", "")),
    "list bare from inside": listed(LIST.replace("./", ""), cwd="."),
    "list with data/": listed(LIST.replace("./", "data/")),
    "list with backslashes": listed(LIST.replace("/", "\\")),
    "list with a trailing space": listed(LIST.replace("a.jpg", "a.jpg ")),
    "list with CRLF and a mark": listed(LIST.replace("\n", "\r\n\r\n").encode("utf-8-sig")),
    "list in UTF-16": listed(LIST.encode("utf-16")),
    "list with a wrong case": listed(LIST.replace("a.jpg", "A.JPG")),
    "linked images": linked("images/train/a.jpg", "images/val/c.jpg"),
    "linked labels": linked("labels/train/a.txt", "labels/val"),
    "linked folder of images": linked("images/train"),
    "dangling link": case(then=lambda root: (os.remove(path := root / "images/train/a.jpg"), path.symlink_to("gone"))),
    "labels beside images": case(then=lambda root: (root / "labels/train/a.txt").rename(root / "images/train/a.txt")),
    "Labels": case(then=lambda root: (root / "labels").rename(root / "Labels")),
    "label file .TXT": case(then=lambda root: (root / "labels/train/a.txt").rename(root / "labels/train/a.TXT")),
    "label without image": case(then=lambda root: put(root / "labels/train/z.txt", BOX)),
    "no label file": case(then=lambda root: (root / "labels/train/a.txt").unlink(), objects=2),
    "no rows": case(rows="\n", objects=2),
    "rows repeated": case(rows=f"{BOX}\n{BOX}\n"),
    "rows with a mark and tabs": case(rows=f"{BOX}\r\n\r\n".replace(" ", "\t").encode("utf-8-sig")),
    "rows with a second mark": case(rows=f"{BOX}\n\ufeff0 0.2 0.2 0.1 0.1", objects=4),
    "rows in UTF-16": case(rows=BOX.encode("utf-16")),
    **{
        f"box {row}": case(rows=row)
        for row in (
            *("0.0 0.5 0.5 0.2 0.2", "0.5 0.5 0.5 0.2 0.2", "1 0.5 0.5 0.2 0.2", "-1 0.5 0.5 0.2 0.2"),
            *("cat 0.5 0.5 0.2 0.2", "0 5e-1 .5 +0.2 0.2", "0,0.5,0.5,0.2,0.2", "0 0,5 0,5 0,2 0,2", "0 0.5 0.5 0.2"),
            *("0 0.5 0.5 0.2 0.2 0.9", "0 0.5 0.5 0.2 0.2 # cat", "0 32 24 16 24", "0 nan 0.5 0.2 0.2"),
            *("0 0.9 0.5 0.5 0.2", "0 0.5 0.5 1.005 0.2", "0 0.5 0.5 1.015 0.2", "0 -0.005 0.5 0.2 0.2"),
            *("0 -0.02 0.5 0.2 0.2", "0 0.5 0.5 0 0.2", "0 0.5 0.5 -0.005 0.2", "0 0.001 0.001 0.001 0.001"),
        )
    },
    **{
        f"polygon {row}": case(rows=row, task="segment")
        for row in (
            *(POLYGON, BOX, f"{POLYGON} 0.3", f"{POLYGON}\n{BOX}", "0 0.5 0.2 1.2 0.2 0.7 0.7", "0 8 6 40 6 40 30"),
            *("0 -0.006 0.2 1.006 0.2 0.7 0.7", "0 -0.2 0.2 0.6 0.2 0.6 0.7", "0 0.2 0.2 0.4 0.2 0.6 0.2"),
        )
    },
    **{
        f"pose {row}": pose(row)
        for row in (
            *(POSE, BOX, POSE.replace("0.25", "1.015"), POSE.replace("0.3", "1.3"), POSE.replace("0.3", "1.005")),
            *(POSE.replace("0.4 0.3 2", "-1 -1 0"), POSE.replace("0.4 0.3 2", "0 0 0"), POSE[:-2], POSE[:-1] + "-1"),
            *(POSE[:-1] + "0.87", POSE[:-1] + "3", POSE.replace("0.3", "nan")),
        )
    },
    "pose without kpt_shape": pose(more=""),
    "pose with flip_idx": pose(more="kpt_shape: [2, 3]\nflip_idx: [1, 0]\n"),
    "pose with a long flip_idx": pose(more="kpt_shape: [2, 3]\nflip_idx: [1, 0, 2]\n"),
    **{f"{kind} as {name}": picture(kind, name) for kind in ("GIF", "PNG", "WEBP", "BMP", "PPM") for name in ["a.jpg"]},
    **{kind: picture(kind, f"a.{kind.lower()}") for kind in ("PNG", "WEBP", "BMP", "TIFF", "GIF", "AVIF", "JPEG")},
    **{f"PNG in {mode}": picture("PNG", "a.png", mode) for mode in ("L", "P", "RGBA", "1", "I;16")},
    "JPEG in CMYK": picture("JPEG", "a.jpg", "CMYK"),
    "JPEG turned": picture("JPEG", "a.jpg", orientation=6),
    "JPEG as .JPG": picture("JPEG", "a.JPG"),
    "JPEG as .jfif": picture("JPEG", "a.jfif"),
    "JPEG cut": case(image=jpeg()[:1200]),
    "JPEG with stray bytes": case(image=with_stray_bytes(jpeg())),
    "JPEG with a tail": case(image=jpeg() + bytes(9)),
    "PNG with a bad checksum": case(image=png_with_bad_checksum(), name="a.png"),
    "image of 9 pixels": case(image=jpeg(size=(9, 40))),
    "image of 10 pixels": case(image=jpeg(size=(10, 40))),
    "image empty": case(image=b""),
    "image of HTML": case(image=b"<html></html>"),
}


@pytest.mark.parametrize("name", CASES)
def test_our_verdict_is_that_of_ultralytics(name, settings, tmp_path, monkeypatch):
    task, objects, folder = CASES[name](tmp_path / "ds")
    monkeypatch.chdir(folder)
    description = os.path.relpath(tmp_path / "ds/data.yaml")
    report = audit(description, trainer="ultralytics", jobs=1)  # It comes first, since Ultralytics rewrites images.
    try:
        verdict = loaded(description, task)
    except Exception as error:
        verdict = error
    assert report.ok == (verdict == (3, objects)), f"{verdict!r}\n{report}"


def test_a_path_is_looked_for_in_its_folder_of_datasets(settings, tmp_path, monkeypatch):
    root = Path(settings.DATASETS_DIR) / "kept"
    case("path: kept\n" + SPLITS + NAMES)(root)
    monkeypatch.chdir(tmp_path)
    assert audit(root, trainer="ultralytics", jobs=1).ok and loaded(root / "data.yaml", "detect") == (3, 3)


def test_it_loads_what_we_write(settings, tmp_path, out):
    report = convert(SHAPES, out, to="yolo", val_fraction=0.25, jobs=1)
    assert loaded(out / "data.yaml", "detect") == (report.written, report.boxes)
    case("path: /content/ds\n" + SPLITS + NAMES, rows="0 0.5 0.5 1.2 0.2")(tmp_path / "ds")
    assert repair(tmp_path / "ds", tmp_path / "mended", trainer="ultralytics", jobs=1).ok
    assert loaded(tmp_path / "mended/data.yaml", "detect") == (3, 3)
