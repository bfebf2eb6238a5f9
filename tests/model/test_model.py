"""Random conversions, held against a plain model of what the manual promises.

RECORDKIT_MODEL_CASES says how many are tried. `make test-model` tries thousands, and `-k 'case[17]'` repeats one.
"""

import json
import os
import random
import re
from collections import Counter

import pytest

import recordkit
from recordkit.engine.marks.file import content_hash
from recordkit.engine.reader import Reader
from recordkit.parallel import Runner
from recordkit.sources.dataset import ReadOptions
from recordkit.sources.gathering import gather
from tests.model import forms
from tests.model.readers import READERS
from tests.model.truth import NAMES, invent, number_of
from tests.support.running import snapshot

CASES = int(os.environ.get("RECORDKIT_MODEL_CASES", 150))
RARE_CASES = [3935]  # Masks of one class, whose ignored pixels must not become a second.
WITH_POINTS = ("coco", "tfrecord", "parquet")
SPLITS = [["train"], ["train"], ["train", "val"], ["train", "holdout"], ["train", "val", "test"]]
COLUMNS = {
    "detection": ["filename,xmin,ymin,xmax,ymax,class", "filename,class,x,y,w,h", "-,class,filename,cx,cy,w,h"],
    "classification": ["filename,class", "class,-,filename"],
}
ORDERS = ["xyxy", "xywh", "cxcywh", "yxyx", "xxyy", "trbl"]
USUAL_SCHEMAS = {"detection": "odapi", "classification": "classification", "segmentation": "segmentation"}


def some_inputs(chance, folder, task, first_number, splits, with_points, target):
    """Gives the truths, their paths, and the options that it takes to read them."""
    chosen = [
        forms.coco if with_points else chance.choice(forms.FORMS[task]) for _ in range(chance.choice([1, 1, 2, 3]))
    ]
    truths, paths, options = [], [], {"keypoints": True} if with_points else {}
    if forms.table in chosen and chance.random() < 0.5:
        options["columns"] = chance.choice(COLUMNS[task])
    elif task == "detection" and forms.labelme not in chosen and chance.random() < 0.25:  # LabelMe's corners are any.
        options["boxes"] = chance.choice(ORDERS)
    if target == "tfrecord" and set(chosen) == {forms.tfds}:  # Else the output would be a TFDS folder too.
        options["schema"] = USUAL_SCHEMAS[task]
    for place, form in enumerate(chosen):
        # A folder cannot be called N/A, and one called `images` is rightly taken for a part of the layout.
        names = NAMES[:-2] if form is forms.class_folders else NAMES
        truths.append(invent(chance, task, first_number + 36 * place, splits, with_points, names))
        written = forms.miswritten(truths[-1], form, options["boxes"]) if "boxes" in options else truths[-1]
        form = forms.zipped(form) if chance.random() < 0.15 else form
        paths.append(form(folder / "abc"[place], written._replace(columns=options.get("columns"))))
    return truths, paths, options


def some_marks(chance, truths, paths, options):
    """Marks some images in the file that the options name, and gives the truths as the marks leave them."""
    marks = {}
    for truth in truths:
        for example in chance.sample(truth.examples, 2):
            is_of_object = truth.task == "detection" and chance.random() < 0.7
            may_change = is_of_object or truth.task == "classification"
            new_class = chance.choice(truth.classes) if may_change and chance.random() < 0.5 else None
            marks[example.number] = chance.randrange(len(example.label)) if is_of_object else None, new_class
    with Runner(jobs=1) as runner:  # The viewer takes a record's address and hash from the same place.
        inputs = gather(paths, runner, ReadOptions(columns=options.get("columns")))
        records = [record for part in inputs.parts() for batch in Reader(part) for record in batch.records]
    entries = []
    for record in (record for record in records if number_of(record.sample.image) in marks):
        box, new_class = marks[number_of(record.sample.image)]
        address = record.place.address + ("" if box is None else f":{box}")
        action = {"action": "change class", "class": new_class} if new_class else {"action": "leave out"}
        entries.append({"address": address, "hash": content_hash(record)} | action)
    options["marks"].write_text(json.dumps({"version": 1, "marks": entries}))

    def marked(example, box, new_class):
        if box is None:
            return example._replace(label=new_class)
        changed = [example.label[box]._replace(name=new_class)] if new_class else []
        return example._replace(label=(*example.label[:box], *changed, *example.label[box + 1 :]))

    return [
        truth._replace(examples=[marked(e, *marks[e.number]) if e.number in marks else e for e in truth.examples])
        for truth in truths
    ]


def some_options(chance, task, classes, splits, target):
    options = {"seed": chance.randrange(100), "keep_empty": chance.random() < 0.3, "renumber": chance.random() < 0.3}
    real = [name for name in classes if name != "background"]
    if chance.random() < 0.3:
        options["rename"] = {real[0]: chance.choice([*real[1:], "new"])}
        real = list(dict.fromkeys(options["rename"].get(name, name) for name in real))
    if len(real) > 1 and (flag := chance.choice([None, None, "classes", "exclude_classes"])):
        options[flag] = chance.sample(real, chance.randint(1, len(real) - 1))
    if target in ("tfrecord", "tfds", "rec", "parquet", "coco", "yolo") and chance.random() < 0.25:
        options["label_map"] = chance.sample([*real, "unused"], len(real) + 1)
    if chance.random() < 0.15:
        options["limit"] = 3
    else:
        options["pool"] = chance.random() < 0.25
        free = [split for split in ("val", "test") if options["pool"] or split not in splits]
        options |= {f"{split}_fraction": 0.3 for split in free if chance.random() < 0.35}
    if task == "detection" and chance.random() < 0.2:
        options["min_box_size"] = 10
    if chance.random() < 0.2:
        options["shuffle"] = False
    return options


def model(truths, options):
    """The examples that a conversion writes, before any limit or division."""
    task, classes = truths[0].task, {name for truth in truths for name in truth.classes}

    def new_name(old):
        name = options.get("rename", {}).get(old, old)
        is_kept = name in options.get("classes", [name]) and name not in options.get("exclude_classes", ())
        return name if is_kept or name == "background" else None

    def is_large(box):
        return min(box[2] - box[0], box[3] - box[1]) >= options.get("min_box_size", 0)

    for example in (example for truth in truths for example in truth.examples if example.label is not None):
        if task == "detection":
            things = (t._replace(name=new_name(t.name)) for t in example.label if new_name(t.name) and is_large(t.box))
            label = tuple(sorted(things))
        elif task == "classification":
            label = new_name(example.label)
        else:  # What is left out joins the background. Where there is none, it is ignored.
            label = tuple(
                new_name(name) or ("background" if "background" in classes else None) for name in example.label
            )
        if label or (task == "detection" and options.get("keep_empty")):
            yield example._replace(label=label, split="train" if options.get("pool") else example.split)


def read(reader, out, task):
    """A split that has only the shards of one TFDS dataset keeps their name, as in `made-train`."""
    return [example._replace(split=re.sub("^made[-_]", "", example.split)) for example in reader(out, task)]


def convert_and_compare(truths, paths, out, reader, options, earlier=()):
    """Gives the examples that are in the output afterwards."""
    expected = Counter(model(truths, options))
    report = recordkit.convert(paths, out, to=reader.__name__, max_loss=100, jobs=1, quiet=True, **options)
    written = read(reader, out, truths[0].task)
    assert not Counter(earlier) - Counter(written)
    new = Counter(written) - Counter(earlier)
    assert report.written == new.total()
    left_out = report.details.get("left_out", {}).get("records", 0)
    assert report.written + report.refused + left_out == sum(len(truth.examples) for truth in truths)
    if aside := {split for split in ("val", "test") if f"{split}_fraction" in options}:
        assert len({example.number for example in new}) == len({(example.number, example.split) for example in new})
        is_few = sum(example.split == "train" for example in expected) < 4 * len(aside)
        assert is_few or "min_box_size" in options or {"train", *aside} <= {example.split for example in new}
        new = Counter(e._replace(split="train") if e.split in aside else e for e in new.elements())
    if "limit" in options:
        sizes = Counter(example.split for example in expected.elements())
        assert Counter(e.split for e in new.elements()) == {split: min(size, 3) for split, size in sizes.items()}
        assert not new - expected
    else:
        assert new == expected
    return written


@pytest.mark.parametrize("seed", sorted({*range(CASES), *RARE_CASES}))
def test_case(seed, tmp_path):
    chance = random.Random(seed)
    task, splits = chance.choice(["detection", "detection", "classification", "segmentation"]), chance.choice(SPLITS)
    reader = chance.choice(READERS[task])
    with_points = task == "detection" and reader.__name__ in WITH_POINTS and chance.random() < 0.3
    always = {"keypoints": True} if with_points else {}
    truths, paths, reading = some_inputs(chance, tmp_path / "first", task, 0, splits, with_points, reader.__name__)
    classes = list(dict.fromkeys(name for truth in truths for name in truth.classes))
    options = some_options(chance, task, classes, splits, reader.__name__) | reading
    if chance.random() < 0.25:
        marked = some_marks(chance, truths, paths, with_marks := options | {"marks": tmp_path / "marks.json"})
        if any(example.split == "train" for example in model(marked, options)):
            truths, options = marked, with_marks
    if "limit" in options or len({e.number for e in model(truths, options) if e.split == "train"}) < 8:
        options.pop("min_box_size", None)  # It acts after the rows are chosen, and might leave none of them.
    if len({example.number for example in model(truths, options) if example.split == "train"}) < 2:
        options = {name: value for name, value in options.items() if "fraction" not in name}  # One image has one side.
    print(task, reader.__name__, options, [truth.classes for truth in truths])
    written = convert_and_compare(truths, paths, tmp_path / "out", reader, options)

    if chance.random() < 0.3:
        convert_and_compare(truths, paths, tmp_path / "again/out", reader, options)
        assert snapshot(tmp_path / "again/out") == snapshot(tmp_path / "out")

    # A second run adds a split of other data to the folder.
    if "test" not in splits and "test_fraction" not in options and chance.random() < 0.4:
        more, paths, reading = some_inputs(
            chance, tmp_path / "second", task, 128, ["test"], with_points, reader.__name__
        )
        print("then", reading, [truth.classes for truth in more])
        written = convert_and_compare(more, paths, tmp_path / "out", reader, reading, written)

    if chance.random() < 0.6:  # Whatever recordkit writes, it reads back whole.
        last = chance.choice([own for own in READERS[task] if not with_points or own.__name__ in WITH_POINTS])
        print("on to", last.__name__)
        recordkit.convert(tmp_path / "out", tmp_path / "last", to=last.__name__, keep_empty=True, jobs=1, **always)
        last = reader if (reader.__name__, last.__name__) == ("tfds", "tfrecord") else last  # Shards keep their keys.
        assert Counter(read(last, tmp_path / "last", task)) == Counter(written)
