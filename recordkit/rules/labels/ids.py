"""The rules about a record's own class ids and names. A class breaks at most one of them."""

from __future__ import annotations

import functools
import math
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from recordkit import storage
from recordkit.core.findings import Located
from recordkit.core.sample import ClassKey, Defect, Location, Severity, StoredFile
from recordkit.core.text import printable, quoted, some_of
from recordkit.layout.packs import class_names_path
from recordkit.rules.boxes.geometry import describe_origin
from recordkit.rules.inspection import InspectedBatch, Inspection
from recordkit.rules.labels import class_masks
from recordkit.rules.labels.counts import ClassCounts
from recordkit.rules.labels.meaning import Meaning, datasets_of, disagreements, parts_with, splits_to_compare
from recordkit.rules.policy import Policy
from recordkit.rules.rule import Observations, Rule, SecondLook, Subject, Wording
from recordkit.rules.subjects import CLASSES
from recordkit.schemas.batch import Origin


class ClassRule(Rule):
    subject = CLASSES

    def problem(self, label: int | None, name: str | None, policy: Policy) -> str | None:
        raise NotImplementedError

    def screen(self, batch: InspectedBatch) -> Iterable[Inspection]:
        is_any_odd = any(self.problem(label, name, batch.policy) for label, name in batch.classes)
        return super().screen(batch) if is_any_odd else ()

    def check(self, record: Inspection) -> Iterable[Defect]:
        problems = {key: self.problem(*key, record.policy) for key in set(record.sample.class_keys())}
        return self.defects_of(problems, record)

    def defects_of(self, problems: Mapping[ClassKey, str | None], record: Inspection) -> list[Defect]:
        """A defect for each box, or for the image, whose class has a problem."""
        if record.sample.objects is None:
            return [self.defect(problem) for key in record.sample.class_keys() if (problem := problems.get(key))]
        return [
            self.defect(describe_origin(thing) + problem, index)
            for index, thing in record.readable_objects()
            if (problem := problems.get((thing.label, thing.name)))
        ]


def _describe(label: int, name: str | None) -> str:
    return f"label {label}" + (f" ({quoted(name)})" if name else "")


def _is_in_range(label: int, policy: Policy) -> bool:
    return policy.first_label <= label < policy.first_label + (policy.num_classes or math.inf)


class LabelZero(ClassRule):
    name = "label-zero"
    finds = "Class id 0 in a schema that counts from 1 and keeps 0 for the background."
    symptom = "The class is silently never learnt, or the trainer subtracts 1 and fails on the id -1."
    fix = (
        "If all ids count from 0, run `recordkit repair --shift-labels 1`. A stray 0 is usually a name that the "
        "writing script did not know."
    )
    errors = ("CUDA error: device-side assert triggered",)

    def examined(self, batch: InspectedBatch) -> int:
        has_ids = any(label is not None for label, _ in batch.classes)
        return super().examined(batch) if has_ids and batch.policy.first_label == 1 else 0

    def problem(self, label: int | None, name: str | None, policy: Policy) -> str | None:
        return f"{_describe(label, name)} is the background's id; classes count from 1" if label == 0 else None


class LabelUnknown(ClassRule):
    name = "label-unknown"
    is_counted_by_message = True
    finds = (
        "A class id or name that the label map or class list lacks, or an id beyond `--num-classes`. "
        "The pixel values of a class mask are ids too, except the ignored 255."
    )
    symptom = "The Object Detection API drops the box silently; PyTorch stops with a CUDA assertion."
    fix = "Correct the name with `--rename`, add the class to the label map, or raise the model's class count."
    wordings = {
        "yolo": Wording(
            "Ultralytics leaves out the whole image.", "Correct the class id, or add the class to `names`."
        ),
        "coco": Wording(
            "The loader raises a KeyError, or drops the object.", "Correct `category_id`, or add the category."
        ),
        "classification": Wording(
            "PyTorch stops with a CUDA assertion, and TensorFlow learns nothing from the image.",
            "Correct the label, or raise the model's class count.",
        ),
        "segmentation": Wording(
            "Evaluation stops with `labels out of bound`, or those pixels are silently not learnt.",
            "Correct the mask, or raise the model's class count.",
        ),
    }
    errors = ("Assertion `t >= 0 && t < n_classes` failed", "Target ... is out of bounds", "`labels` out of bound")
    uses_pixels = True
    evidence = (ClassCounts,)

    def examined(self, batch: InspectedBatch) -> int:
        """Where the classes are whatever names the files have, only a given list or count can lack one."""
        policy, origin = batch.policy, batch.origin
        has_ids = origin.file and any(label is not None for label, _ in batch.classes)
        may_be_unknown = has_ids or policy.label_map or policy.num_classes or self.name in origin.noticed
        return (super().examined(batch) if may_be_unknown else 0) or class_masks.WITH_KNOWN_CLASSES.count(batch)

    def screen(self, batch: InspectedBatch) -> Iterable[Inspection]:
        return class_masks.MASKS.records(batch) or super().screen(batch)

    def check(self, record: Inspection) -> Iterable[Defect]:
        return [*super().check(record), *map(self.defect, class_masks.why_unknown(record))]

    def problem(self, label: int | None, name: str | None, policy: Policy) -> str | None:
        labels = policy.label_map
        if label is None:
            if labels is None or name is None:
                return None
            if name.strip() in labels.ids:
                return self.problem(labels.ids[name.strip()], name, policy)
            nearest = labels.nearest(name)
            advice = (
                f"; the nearest is {quoted(nearest)} (--rename {shlex.quote(f'{name}={nearest}')})" if nearest else ""
            )
            return f"the label map has no class {quoted(name)}{advice}"
        if label < 0:
            return f"{_describe(label, name)} is negative"
        if policy.num_classes and label >= policy.first_label + policy.num_classes:
            last = policy.first_label + policy.num_classes - 1
            return f"{_describe(label, name)} is beyond --num-classes, which allows {policy.first_label} to {last}"
        is_listed = not labels or label in labels.names or (name or "").strip() in labels.ids
        if label >= policy.first_label and not is_listed:
            return f"{_describe(label, name)} is not in the label map"
        return None

    def finish(self, seen: Observations) -> Iterator[Located]:
        """Classes that have only names get their ids from the trainer, so all that can be wrong is their number."""
        if not (allowed := seen.policy.num_classes) or seen.policy.label_map:
            return
        for scope in seen.each(ClassCounts):
            names = sorted(name for label, name in scope.classes if label is None and name)
            if len(names) > allowed:
                message = f"it has {len(names):,} classes, but --num-classes is {allowed:,}: "
                yield Location(scope.path), self.defect(message + some_of(names))

    def is_mended_by_repair(self, policy: Policy) -> bool:
        """`repair` takes neither --num-classes nor --label-map, so it cannot act on what they show."""
        return not (policy.num_classes or policy.label_map)


class LabelConflict(ClassRule):
    name = "label-conflict"
    finds = (
        "One id under two names, one name under two ids, or a pair that contradicts the label map. Also splits of one "
        "dataset whose label maps or class lists disagree."
    )
    symptom = "Classes are mixed up, and which way depends on whether the trainer reads the id or the name."
    fix = "Convert all splits in one run or into one folder, or give each run the same `--label-map`."
    subject = Subject(
        lambda batch: any(None not in key for key in batch.classes),
        lambda record: any(None not in key for key in record.sample.class_keys()),
    )
    is_repairable = False  # Nothing tells whether the id or the name is right.
    evidence = (Meaning,)

    def examined(self, batch: InspectedBatch) -> int:
        """A list of classes names the records that have only an id."""
        origin = batch.origin
        if origin.has_made_up_ids:
            return 0
        is_listed = origin.split and ((origin.label_map and origin.label_map.names) or _has_class_list(origin))
        return (CLASSES if is_listed else self.subject).count(batch)

    def problem(self, label: int | None, name: str | None, policy: Policy) -> str | None:
        labels = policy.label_map
        if labels is None or label is None or not name or not _is_in_range(label, policy):
            return None
        # labels.txt spells a tab or a line break in a name as an escape.
        expected = labels.ids.get(name.strip(), labels.ids.get(printable(name.strip())))
        if expected is None and label in labels.names:
            return f"{_describe(label, name)}: the label map calls that id {quoted(labels.names[label])}"
        if expected in (None, label):
            return None
        return f"{_describe(label, name)}: the label map gives that name id {expected}"

    def could_find_anything(self, seen: Observations) -> bool:
        """A dataset's reader takes ids and names from one list, so it takes a second list to contradict that."""
        datasets = datasets_of(seen)
        has_records = any(meaning.origin.format == "tfrecord" for dataset in datasets for meaning in dataset)
        has_two_lists = any(len({meaning.origin.path for meaning in dataset}) > 1 for dataset in datasets)
        return has_records or has_two_lists

    def second_look(self, seen: Observations) -> Iterator[SecondLook]:
        for dataset in datasets_of(seen):
            if unlisted := [meaning for meaning in dataset if not meaning.listed]:
                classes, origin = sum((meaning.classes for meaning in unlisted), Counter()), unlisted[0].origin
                if problems := _conflicts(classes, origin.first_label, origin.task != "detection"):
                    yield SecondLook(parts_with(unlisted, problems), functools.partial(self.defects_of, problems))

    def finish(self, seen: Observations) -> Iterator[Located]:
        for dataset in datasets_of(seen):
            for trained, other in splits_to_compare(dataset):
                if phrases := disagreements(trained, other):
                    # Faces are tested on other people than those trained on, and the ids of those are never compared.
                    is_open_set = other.origin.task == "classification" and not trained.known & other.known
                    message = f"its classes are not those of {trained.origin.path}: {some_of(phrases, shown=3)}"
                    severity: Severity | None = "warning" if is_open_set else None
                    defect = self.defect(message, None, severity, Location(trained.origin.path))
                    yield Location(other.origin.path), defect


def _has_class_list(origin: Origin) -> bool:
    return origin.file is not None and origin.file.is_recordio and _is_beside(origin.file.stored)


@functools.lru_cache(maxsize=1)
def _is_beside(pack: StoredFile) -> bool:
    """Whether a class list lies beside a pack. Each of its batches asks, and it may be in a bucket."""
    return storage.is_file(class_names_path(pack.path))


def _conflicts(pairs: Counter[ClassKey], first_label: int, names_may_repeat: bool) -> dict[ClassKey, str]:
    """Without a label map, the commonest name of an id, and the commonest id of a name, count as right."""
    names: dict[int, str] = {}
    ids: dict[str, int] = {}
    problems: dict[ClassKey, str] = {}
    for (label, name), _ in pairs.most_common():
        if label is None or name is None or label < first_label:
            continue
        if label in names:
            message = f"id {label} is {quoted(name)} here, but {quoted(names[label])} elsewhere"
        elif name in ids and not names_may_repeat:
            message = f"{quoted(name)} has id {label} here, but {ids[name]} elsewhere"
        else:
            names[label], ids[name] = name, label
            continue
        problems[label, name] = message
    return problems
