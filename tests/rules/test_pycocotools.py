"""COCO files as pycocotools reads them. The real library is the judge."""

import contextlib
import copy
import io
import json
import random
import shlex

import pytest
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from recordkit import audit, coco2tfrecord, repair
from recordkit.core.errors import UsageError
from tests.support.images import jpeg
from tests.support.running import TESTDATA, cli, found, snapshot
from tests.support.sources import put

BOXES = ([4, 4, 20, 20], [30, 10, 60, 50], [40, 60, 110, 100])
"""One in each size range."""
GONE = object()


def document(folder, has_masks=True):
    images, annotations = [], []
    for number in (1, 2):
        if not (folder / f"{number}.jpg").exists():
            put(folder / f"{number}.jpg", jpeg(number, size=(160, 160)))
        images.append({"id": number, "file_name": f"{number}.jpg", "width": 160, "height": 160})
        for position, (x, y, w, h) in enumerate(BOXES):
            x += number
            annotation = {"id": len(annotations) + 1, "image_id": number, "category_id": 1 + position % 2}
            annotation |= {"bbox": [x, y, w, h], "area": w * h, "iscrowd": 0}
            annotations.append(
                annotation | {"segmentation": [[x, y, x + w, y, x + w, y + h, x, y + h]]} if has_masks else annotation
            )
    categories = [{"id": 1, "name": "cat"}, {"id": 2, "name": "dog"}]
    return {"info": {}, "images": images, "annotations": annotations, "categories": categories}


def change(entry, **fields):
    entry.update(fields)
    for key in [key for key, value in fields.items() if value is GONE]:
        del entry[key]


def save(folder, content):
    return put(folder / "instances.json", json.dumps(content))


def changed(**fields):
    def lay(folder):
        content = document(folder)
        change(content["annotations"][1], **fields)
        return save(folder, content)

    return lay


def crowded(count):
    def lay(folder):
        content = document(folder, has_masks=False)
        first = content["annotations"][1]
        content["annotations"] += [first | {"id": 10 + n, "bbox": [n, 100, 40, 40]} for n in range(count - 1)]
        return save(folder, content)

    return lay


TRIGGERS = {
    "annotation-id-repeated": changed(id=1),
    "annotation-id-type": changed(image_id="1"),
    "annotation-incomplete": changed(iscrowd=GONE),
    "annotation-nonstandard": changed(iscrowd="0"),
    "area-mismatch": changed(area=0),
    "too-many-to-score": crowded(101),
}


def misleads_pycocotools(path, has_masks, categories):
    """Whether it raises, or gives the sound boxes, as detections, a score other than 1 in some size range."""
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            truth = COCO(path)
            for annotation in truth.dataset["annotations"] if has_masks else ():
                truth.annToMask(annotation)
            images = [image["id"] for image in truth.dataset["images"]]
            detections = [
                {
                    "image_id": images[n // 3],
                    "category_id": categories[n],
                    "bbox": [x + 1 + n // 3, y, w, h],
                    "score": 1,
                }
                for n, (x, y, w, h) in enumerate(BOXES * 2)
            ]
            evaluation = COCOeval(truth, truth.loadRes(detections), "bbox")
            evaluation.evaluate()
            evaluation.accumulate()
            evaluation.summarize()
    except Exception:
        return True
    scored = [
        sum(e["gtIgnore"].tolist().count(0) for e in evaluation.evalImgs if e and e["aRng"] == sizes)
        for sizes in evaluation.params.areaRng
    ]
    return scored != [6, 2, 2, 2] or not all(evaluation.stats[n] > 0.999 for n in (0, 3, 4, 5))


def spellings(value):
    """Other values that a careless export may have in its place."""
    wrong = [GONE, None, "", "x", [], {}, False]
    if isinstance(value, int):
        return [*wrong, str(value), str(value), float(value), 0]
    return [*wrong, str(value), *([list(map(str, value))] if isinstance(value, list) else [])]


def mutate(content, chance):
    """Spoil the form of a file, and leave what it says of its objects as it is."""
    kind = chance.choice(["images", "categories", *["annotations"] * 5])
    entries = content[kind]
    key = chance.choice(sorted(entries[0]))
    pick = chance.randrange(1000)
    for position, entry in enumerate(entries) if chance.random() < 0.3 else [(0, chance.choice(entries))]:
        value = entry.get(key)
        options = spellings(value)
        if key == "id" and kind == "annotations":
            options += [1 + position % 3, position, f"a{position}", -1 - position]
        if key == "area" and isinstance(value, int):
            options += [-value, value / 160**2, value / 9, value * 9, 1e11, float("nan")]
        if key == "segmentation" and value and isinstance(value, list) and isinstance(value[0], list):
            runs = {"size": [160, 160], "counts": [100, 400, 160 * 160 - 500]}
            options += [
                value[0],
                [value[0][:4]],
                [value[0][:4], *value],
                [[], *value],
                runs,
                runs | {"size": ["160", "160"]},
            ]
        change(entry, **{key: options[pick % len(options)]})


def test_whatever_misleads_pycocotools_has_a_finding(tmp_path):
    chance, misled = random.Random(0), 0
    for _ in range(200):
        has_masks = chance.random() < 0.7
        content = document(tmp_path, has_masks)
        for _ in range(chance.choice([1, 1, 2])):
            mutate(content, chance)
        path = save(tmp_path, content)
        categories = [content["categories"][n % 3 % 2].get("id") for n in range(6)]
        uses_masks = any(annotation.get("segmentation") for annotation in content["annotations"])
        if misleads_pycocotools(path, uses_masks, categories):
            misled += 1
            assert audit(path, fast=True, jobs=1).counts, content
            assert not audit(path, fast=True, jobs=1, trainer="pycocotools").ok, content
    assert misled > 100


def runs_of(content):
    for annotation in content["annotations"]:
        runs = coco_mask.merge(coco_mask.frPyObjects(annotation["segmentation"], 160, 160))
        annotation["segmentation"] = runs | {"counts": runs["counts"].decode()}


@pytest.mark.parametrize(
    "vary",
    [
        lambda content: None,
        runs_of,
        lambda content: [change(a, segmentation=[]) for a in content["annotations"]],
        lambda content: [change(a, segmentation=GONE) for a in content["annotations"]],
        lambda content: [change(a, id=str(a["id"]), image_id=float(a["image_id"])) for a in content["annotations"]],
        lambda content: [change(a, iscrowd=False, area=a["area"] * 0.9) for a in content["annotations"]],
    ],
)
def test_what_pycocotools_reads_well_has_no_finding(tmp_path, vary):
    vary(content := document(tmp_path))
    path = save(tmp_path, content)
    assert not misleads_pycocotools(path, bool(content["annotations"][0].get("segmentation")), [1, 2, 1] * 2)
    assert audit(path, trainer="pycocotools", jobs=1).counts == {}


def test_the_area_of_a_thin_mask_and_a_hundred_objects_are_near_misses(tmp_path):
    assert audit(changed(area=300, segmentation=[[31, 10, 91, 60, 91, 50]])(tmp_path), jobs=1).counts == {}
    assert audit(crowded(100)(tmp_path), jobs=1).counts == {}


def test_ids_that_restart_are_errors_and_convert_to_the_same_shards(tmp_path):
    content = document(tmp_path / "data")
    coco2tfrecord(save(tmp_path / "data", content), tmp_path / "sound", jobs=1)
    for position, annotation in enumerate(content["annotations"]):
        change(annotation, id=1 + position % 3, image_id=str(annotation["image_id"]))
    path = save(tmp_path / "data", content)
    report = audit(path, jobs=1)
    assert report.findings.errors == {"annotation-id-repeated": 3, "annotation-id-type": 6}
    first = found(report, "annotation-id-repeated")[0]
    assert (first.image, first.message) == ("2.jpg", "annotations[3]: its id 1 is that of annotations[0] too")
    assert coco2tfrecord(path, tmp_path / "loose", jobs=1).counts == {}
    assert snapshot(tmp_path / "loose") == snapshot(tmp_path / "sound")


@pytest.mark.parametrize(
    "fields",
    [{"area": GONE}, {"iscrowd": GONE}, {"id": GONE}, {"segmentation": []}, {"segmentation": [31, 10, 91, 10, 91, 60]}],
)
def test_an_incomplete_annotation_is_an_error_only_for_pycocotools(tmp_path, fields):
    path = changed(**fields)(tmp_path)
    assert (audit(path, jobs=1).ok, audit(path, jobs=1).counts) == (True, {"annotation-incomplete": 1})
    assert audit(path, trainer="pycocotools", jobs=1).findings.errors == {"annotation-incomplete": 1}


def test_a_byte_order_mark_and_a_file_name_that_only_we_resolve_are_named(tmp_path):
    content = document(tmp_path)
    content["images"][0]["file_name"] = "C:\\photos\\1.jpg"
    path = put(tmp_path / "instances.json", "\ufeff" + json.dumps(content))
    assert misleads_pycocotools(path, True, [1, 2, 1] * 2)
    assert audit(path, jobs=1).counts == {"annotation-nonstandard": 2}


def test_a_box_is_shown_as_the_file_has_it(tmp_path):
    (finding,) = audit(changed(bbox=[452, 85, -20, 22])(tmp_path), jobs=1).findings
    assert finding.message == "annotation 2: [452, 85, -20, 22] has a negative width"


def test_a_folder_gives_all_its_splits_with_one_set_of_ids(tmp_path, out):
    content = document(tmp_path / "data/train")
    other = copy.deepcopy(document(tmp_path / "data/valid"))
    other["categories"] = [{"id": 1, "name": "dog"}, {"id": 2, "name": "bird"}]
    save(tmp_path / "data/train", content), save(tmp_path / "data/valid", other)
    report = coco2tfrecord(tmp_path / "data", out, jobs=1)
    assert [(series["name"], series["records"]) for series in report.details["series"]] == [("train", 2), ("valid", 2)]
    assert "".join((out / "label_map.pbtxt").read_text().split()) == (
        'item{id:1name:"cat"}item{id:2name:"dog"}item{id:3name:"bird"}'
    )
    assert audit(out, jobs=1).ok


def test_the_trainer_must_fit_the_data():
    with pytest.raises(UsageError, match="reads COCO datasets"):
        audit(TESTDATA / "v1/shards", trainer="pycocotools", jobs=1)


def test_the_corpus(corpus):
    def counts(path):
        return audit(corpus / "coco" / path, trainer="pycocotools", fast=True, jobs=1).findings.errors

    tiny = "tiny_coco_train2017/annotations"
    assert counts(f"{tiny}/instances_train2017.json") == counts(f"{tiny}/person_keypoints_train2017.json") == {}
    assert counts("via_dogs")["annotation-id-type"] == 49


def test_the_advised_repair_cures_the_file_for_pycocotools(tmp_path):
    content = document(tmp_path / "data")
    for position, annotation in enumerate(content["annotations"]):
        change(annotation, id=position % 3, image_id=str(annotation["image_id"]), area=GONE, iscrowd=GONE)
    advice = audit(save(tmp_path / "data", content), trainer="pycocotools", jobs=1).next_command
    cli(*shlex.split(advice)[1:], "--jobs", 1)
    assert not misleads_pycocotools(tmp_path / "data-repaired/instances.json", True, [1, 2, 1] * 2)


def test_a_file_without_info_is_a_warning_that_repair_ends(tmp_path, out):
    path = save(tmp_path / "data", {key: value for key, value in document(tmp_path / "data").items() if key != "info"})
    (finding,) = audit(path, trainer="pycocotools", jobs=1).findings
    assert finding.severity == "warning" and "`info`" in finding.message and not audit(path, jobs=1).findings
    assert repair(path, out, trainer="pycocotools", jobs=1).details["after"] == {}
