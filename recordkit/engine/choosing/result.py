"""Turning the choices into `Chosen`, the inputs that a target sees."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence

from recordkit.core.errors import UsageError
from recordkit.core.sample import ClassKey, Defect
from recordkit.core.text import quoted
from recordkit.engine.choosing.merging import Class, MergedClasses
from recordkit.engine.choosing.recasting import Recasting
from recordkit.engine.choosing.rows import ExampleRows, Flags
from recordkit.engine.choosing.spaces import ClassSpace
from recordkit.images.class_masks import IGNORED
from recordkit.layout.labelmap import LabelMap
from recordkit.layout.splits import split_in
from recordkit.options.option import Settings
from recordkit.rules.labels.ids import LabelConflict, LabelUnknown, LabelZero
from recordkit.rules.policy import Policy
from recordkit.schemas.schema import Task
from recordkit.sources.chosen import Chosen
from recordkit.sources.dataset import Category, Dataset
from recordkit.sources.inputs import Inputs
from recordkit.sources.parts import ByteRange
from recordkit.sources.recast import LEFT_OUT, relabelled
from recordkit.targets.checks import EXIF


def chosen_inputs(
    inputs: Inputs,
    rows: Sequence[ExampleRows],
    classes: MergedClasses,
    task: Task | None,
    divided: str | None,
    settings: Settings,
    with_outlines: bool,
) -> Chosen:
    chosen, spaces = Chosen.all_of(inputs), list(dict.fromkeys(some.space for some in rows))
    chosen.with_outlines = with_outlines
    has_masks = task == "segmentation" or any(space.task == "segmentation" for space in spaces)
    lowest = 1 if has_masks else spaces[0].first_label if spaces[0].task == task else 0
    chosen.task, chosen.first_label = task, 0 if task == "segmentation" else lowest
    kept = [entry for entry in classes.all if entry.is_kept]
    chosen.categories = [Category(_id_of(entry, lowest), entry.name, entry.keypoints) for entry in kept]
    if has_masks and (highest := max((category.id or 0 for category in chosen.categories), default=0)) >= IGNORED:
        raise UsageError(f"class ids reach {highest:,}, and a mask holds ids up to 254; use --classes with --renumber")
    if task == "segmentation":
        own = (category.name for space in spaces if space.masks for category in space.categories if category.id == 0)
        chosen.categories.insert(0, Category(0, next(own, "background" if any(e.name for e in kept) else "")))
    chosen.labels = _label_map(chosen.categories, spaces[0].stated)
    chosen.highest_image_id = max(some.census.highest_image_id for some in rows)
    names = dict.fromkeys(some.split for some in rows if some.split != divided)
    chosen.splits = ["train", "val", *names] if divided else list(names)
    datasets: dict[int, Dataset] = {}
    for some in rows:
        recast = _recasting(some, classes, lowest, chosen, settings)
        if some.dataset:
            dataset = datasets.setdefault(id(some.dataset), _emptied(some.dataset, chosen))
            _add_samples(some, dataset, recast, divided, chosen)
        else:
            _add_ranges(some, recast, divided, chosen)
    chosen.datasets = list(datasets.values())
    return chosen


def _id_of(entry: Class, lowest: int) -> int | None:
    return None if entry.rank is None else entry.rank + lowest


def _label_map(categories: Sequence[Category], stated: LabelMap) -> LabelMap:
    """What the first input's label map says beyond the names stays with each class."""
    names = {category.id: category.name for category in categories if category.id is not None and category.name}
    old = {label: stated.ids.get(name, -1) for label, name in names.items()} if stated.display_names else {}
    display_names = {label: stated.display_names[was] for label, was in old.items() if was in stated.display_names}
    extras = {label: text for label, text in stated.extras.items() if names.get(label) == stated.names.get(label)}
    return LabelMap(names, display_names, extras)


def _emptied(dataset: Dataset, chosen: Chosen) -> Dataset:
    named = [category for category in chosen.categories if category.name]
    return dataclasses.replace(dataset, splits={}, categories=named, shift=1 - chosen.first_label, task=chosen.task)


def _destinations(rows: ExampleRows, divided: str | None) -> Iterator[tuple[str, Flags]]:
    yield "train" if rows.split == divided else rows.split, rows.is_kept & ~rows.is_val
    if rows.split == divided:
        yield "val", rows.is_val


def _add_samples(rows: ExampleRows, dataset: Dataset, recast: Recasting, divided: str | None, chosen: Chosen) -> None:
    """The annotations are at hand, so only what needs a mask or an image is left to the workers."""
    for split, flags in _destinations(rows, divided):
        samples = rows.samples(flags)
        if recast.classes and not recast.masks:
            samples = [relabelled(sample, lambda key: recast.classes.get(key, key)) for sample in samples]
        dataset.splits.setdefault(split, []).extend(samples)
    if recast.masks:
        earlier = chosen.recasts.get((dataset.path, 0))
        if isinstance(earlier, Recasting):  # Another split of the same dataset.
            recast = dataclasses.replace(
                recast, classes=earlier.classes | recast.classes, faults=earlier.faults | recast.faults
            )
        chosen.recasts[dataset.path, 0] = recast
    elif recast.new_task:
        chosen.recasts[dataset.path, 0] = dataclasses.replace(recast, classes={}, faults={})


def _add_ranges(rows: ExampleRows, recast: Recasting, divided: str | None, chosen: Chosen) -> None:
    part = rows.part
    assert isinstance(part, ByteRange)
    has_label_map = chosen.labels.names and part.origin.format == "tfrecord"
    for split, flags in _destinations(rows, divided):
        origin = dataclasses.replace(
            part.origin,
            split=split_in(split),
            split_name=split,
            task=chosen.task,
            first_label=chosen.first_label,
            label_map=chosen.labels if has_label_map else None,
            stated_classes=None,
        )
        if part.first_record is None:
            chosen.ranges.append(dataclasses.replace(part, origin=origin))
        elif flags.any():
            chosen.ranges.append(dataclasses.replace(rows.byte_range(flags), origin=origin))
    if len(rows.census) and (recast.classes or recast.faults or recast.masks or recast.new_task):
        chosen.recasts[part.origin.path, part.start] = recast


def _recasting(rows: ExampleRows, classes: MergedClasses, lowest: int, chosen: Chosen, settings: Settings) -> Recasting:
    space, changes, faults = rows.space, dict[ClassKey, ClassKey](), {}
    keys = {key for contents in rows.census.contents for key in space.keys_in(contents)} | set(rows.census.classes)
    for key in sorted(keys, key=repr):
        category = space.category_of(key)
        if category is None or (entry := classes.of(space, category)) is None:
            faults[key] = _fault(key, space)
        elif not entry.is_kept:
            changes[key] = None, LEFT_OUT
        else:
            # A record keeps to what it had, an id or a name or both, so that it need not be rewritten.
            needs_id = key[0] is not None or space.task != chosen.task or space.is_dataset
            name = entry.name if key[1] and entry.name != category.name else key[1]
            if (new := (_id_of(entry, lowest) if needs_id else None, name)) != key:
                changes[key] = new
    new_task = None if space.task == chosen.task else chosen.task
    policy = Policy(decode=False, is_source=space.is_dataset, exif=settings[EXIF])
    names = chosen.labels.names if space.masks else {}
    return Recasting(changes, faults, space.masks, new_task, names, policy, chosen.with_outlines)


def _fault(key: ClassKey, space: ClassSpace) -> Defect:
    label, name = key
    title = f"label {label}" + (f" ({quoted(name)})" if name else "") if label is not None else quoted(name)
    if space.masks:
        return Defect(LabelUnknown.name, f"the mask has the value {label}, which is not in the list of classes")
    if label == 0 and space.first_label == 1:
        return Defect(LabelZero.name, f"{title} is the background's id; classes count from 1")
    if label is not None and name and (space.category_of((label, None)) or space.category_of((None, name))):
        return Defect(LabelConflict.name, f"{title} contradicts the other classes of {space.path}")
    return Defect(LabelUnknown.name, f"{title} is not among the classes of {space.path}")
