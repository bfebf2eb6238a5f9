"""Over generated datasets: every image is written, refused or named, and carries its own labels in its own split."""

import json
import random
from collections import Counter
from pathlib import Path

import pytest

import recordkit
from tests.support.images import jpeg
from tests.support.shards import TEXT, boxes_of, parsed, payloads
from tests.support.sources import put, voc_object, voc_xml

FOLDERS = ["", "", "masks/", "runs/", "clip 1/", "clip [2]/", "v2/", "v3/deep/", "café/", "data/"]
SPLITS = [("train", "val"), ("train", "eval"), ("training", "holdout"), ("train2017", "valid", "test")]


class Picture:
    """One image. Its bytes and its box are its own, while its file name is shared with many others."""

    def __init__(self, number, split, name, generator):
        self.data, self.split, self.name = jpeg(number), split, name
        self.box, self.label = (number, 8, number + 16, 40), generator.choice(["cat", "dog"])
        self.fate = generator.choice(["sound"] * 6 + ["linked", "dangling", "absent", "unlabelled", "unlisted"])

    def lay(self, path, store):
        path.parent.mkdir(parents=True, exist_ok=True)
        if self.fate == "linked":
            path.symlink_to(put(store / f"{self.box[0]}.blob", self.data))
        elif self.fate == "dangling":
            path.symlink_to(store / "gone")
        elif self.fate != "absent":
            put(path, self.data)


def pictures(generator):
    places = [
        (split, f"{folder}{stem}")
        for split in generator.choice(SPLITS)
        for folder in set(generator.sample(FOLDERS, 3))
        for stem in ("0", "1")
    ]
    made = [Picture(number, *place, generator) for number, place in enumerate(sorted(places))]
    for split in {picture.split for picture in made}:
        next(picture for picture in made if picture.split == split).fate = "sound"
    return made


def lay_voc(root, made, store, with_lists):
    lists = {}
    for picture in made:
        key = f"{picture.split}/{picture.name}"
        picture.lay(root / (f"JPEGImages/{key}.jpg" if with_lists else f"{key}.jpg"), store)
        if picture.fate != "unlabelled":
            xml = voc_xml(f"{Path(key).name}.jpg", voc_object(picture.label, picture.box))
            put(root / (f"Annotations/{key}.xml" if with_lists else f"{key}.xml"), xml)
        if with_lists and picture.fate != "unlisted":
            lists[picture.split] = lists.get(picture.split, "") + f"{key}\n"
    for split, lines in lists.items():
        put(root / f"ImageSets/Main/{split}.txt", lines)
    return lambda out: [recordkit.voc2tfrecord(root, out, max_loss=100, jobs=1)]


def lay_yolo(root, made, store, with_lists):
    lists = {}
    for picture in made:
        picture.lay(root / picture.split / f"images/{picture.name}.jpg", store)
        if picture.fate != "unlabelled":
            row = f"{int(picture.label == 'dog')} {(picture.box[0] + 8) / 64} 0.5 0.25 {32 / 48}\n"
            put(root / picture.split / f"labels/{picture.name}.txt", row)
        if picture.fate != "unlisted":
            lists[picture.split] = lists.get(picture.split, "") + f"./images/{picture.name}.jpg\n"
    entries = [f"{split}: {put(root / split / 'list.txt', lines).relative_to(root)}" for split, lines in lists.items()]
    put(root / "data.yaml", "\n".join([*(entries if with_lists else []), "names: [cat, dog]"]))
    return lambda out: [recordkit.yolo2tfrecord(root, out, max_loss=100, jobs=1)]


def lay_coco(root, made, store, with_foreign_paths):
    documents = {}
    for number, picture in enumerate(made):
        picture.lay(root / f"images/{picture.split}/{picture.name}.jpg", store)
        empty = {"images": [], "annotations": [], "categories": [{"id": 1, "name": "cat"}, {"id": 2, "name": "dog"}]}
        document = documents.setdefault(picture.split, empty)
        name = f"/other/machine/{picture.split}/{picture.name}.jpg" if with_foreign_paths else f"{picture.name}.jpg"
        if picture.fate != "unlisted":
            document["images"].append({"id": number, "file_name": name})
        if picture.fate not in ("unlisted", "unlabelled"):
            box, label = [picture.box[0], 8, 16, 32], 1 + (picture.label == "dog")
            document["annotations"].append({"id": number + 1, "image_id": number, "category_id": label, "bbox": box})
    paths = {
        split: put(root / f"instances_{split}.json", json.dumps(document)) for split, document in documents.items()
    }
    return lambda out: [
        recordkit.coco2tfrecord(path, out, images=root / "images" / split, max_loss=100, jobs=1)
        for split, path in paths.items()
    ]


def check_that_all_are_counted(root, reports):
    on_disk = [path for path in root.rglob("*.jpg") if path.exists()]
    named = {path for report in reports for entry in report.details["passed_over"] for path in entry["files"]}
    refusals = {}
    for number, report in enumerate(reports):
        for finding in report.findings:
            if finding.action == "refused":
                place = (number, finding.file, finding.image, finding.image_id)
                refusals[place] = refusals.get(place, False) or finding.rule == "image-missing"
    written, passed_over = sum(report.written for report in reports), sum(str(path) in named for path in on_disk)
    assert len(on_disk) == written + list(refusals.values()).count(False) + passed_over


@pytest.mark.parametrize("lay", [lay_voc, lay_yolo, lay_coco])
@pytest.mark.parametrize("variant", [False, True])
def test_detection_datasets(tmp_path, lay, variant):
    for seed in range(25):
        root, out = tmp_path / f"in [{seed}]", tmp_path / f"out{seed}"
        made = pictures(random.Random(seed))
        reports = lay(root, made, tmp_path / f"store{seed}", variant)(out)
        check_that_all_are_counted(root, reports)
        by_data, seen = {picture.data: picture for picture in made}, Counter()
        for shard in out.glob("*.tfrecord"):
            for record in map(parsed, payloads(shard)):
                picture = by_data[record["image/encoded"][0]]
                seen[picture] += 1
                assert shard.name.startswith(f"{picture.split}-") and record[TEXT] == [picture.label.encode()], seed
                assert boxes_of(record)[0][0] * 64 == pytest.approx(picture.box[0], abs=1e-3), seed
        wanted = [p for p in made if p.fate in ("sound", "linked") and (p.split != "holdout" or not variant)]
        assert set(seen.values()) == {1} and set(wanted) <= set(seen), seed


def test_class_folders(tmp_path):
    for seed in range(25):
        root, out = tmp_path / f"in [{seed}]", tmp_path / f"out{seed}"
        made = pictures(random.Random(seed))
        for picture in made:
            hidden = "." * (picture.fate == "unlisted")
            picture.lay(
                root / picture.split / picture.label / f"{hidden}{picture.box[0]}.jpg", tmp_path / f"store{seed}"
            )
        splits = sorted({picture.split for picture in made})
        random.Random(seed).shuffle(splits)
        reports = [recordkit.pack(root / split, out / f"{split}.rec", max_loss=100, jobs=1) for split in splits]
        check_that_all_are_counted(root, reports)
        by_data, ids = {picture.data: picture for picture in made}, {}
        for split in splits:
            names = (out / f"{split}.classes.txt").read_text().splitlines()
            for data, label in recordkit.MXRecordDataset(out / f"{split}.rec", decode="bytes"):
                assert (by_data[data].split, by_data[data].label) == (split, names[label])
                assert ids.setdefault(names[label], label) == label, seed
