"""COCO JSON, in the dialects that labelling tools export."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from recordkit import storage
from recordkit.core.errors import errors_about
from recordkit.core.sample import Box, Defect, Location, Object, Outline, Sample
from recordkit.core.text import Aside, quoted
from recordkit.images import masks
from recordkit.layout.labelmap import is_background
from recordkit.layout.splits import split_in
from recordkit.parallel import Runner
from recordkit.sources.coco import coco_json, packed, strict
from recordkit.sources.coco.coco_json import id_key
from recordkit.sources.dataset import Category, Dataset, ReadOptions, add_unreadable, new_sample
from recordkit.sources.finder import ImageFinder
from recordkit.sources.image_folders import advice_on_images, guess_image_folder, names_to_try
from recordkit.sources.values import flag, number, side


def read(path: str, reading: ReadOptions, runner: Runner) -> Dataset:
    with errors_about(path):
        document = coco_json.parse(storage.read_bytes(path))
        categories = _categories(document.categories or [])
    classes = {key: (entry.id, entry.name) for key, entry in categories.items()}
    rows = None if reading.wants_masks or reading.keypoints else _plain_rows(document, classes, runner)
    annotations = iter(()) if rows else coco_json.take_annotations(document)
    document.annotations, split = coco_json.NO_ANNOTATIONS, reading.split or "train"
    names = [_file_name(image) for image in document.images]
    tried = names_to_try(names)
    folder = guess_image_folder(path, split, tried) if reading.images is None else reading.images
    finder = ImageFinder(folder, split=split_in(split)) if folder else ImageFinder(storage.parent(path), {})
    dataset = Dataset(path, {split: []}, [], listings={finder.folder: finder.files})
    samples = _samples(document.images, names, finder, dataset.splits[split], path)
    if rows:
        packed.attach(*rows, dataset.splits[split], classes)
        uses_zero = not rows[0]["class"].all()
    else:
        uses_zero = _attach_annotations(annotations, samples, categories, reading, dataset)
    _settle_categories(document.categories or [], categories, uses_zero, dataset)
    dataset.tolerated = functools.partial(strict.tolerated, path, dataset.splits[split])
    if not any(map(finder.find, tried)):
        dataset.image_advice = advice_on_images(finder.folder, guess_image_folder(path, split, tried))
    return dataset


def _plain_rows(
    document: coco_json.Document, classes: packed.Classes, runner: Runner
) -> tuple[NDArray[Any], list[int]] | None:
    """The annotations as packed rows, unless one of them or the id of an image needs a closer look."""
    ids = [id_key(image.id) for image in document.images]
    if not ids or len({key for key in ids if type(key) is int and abs(key) < 1 << 63}) < len(ids):
        return None
    return packed.rows_by_image(document.annotations, np.array(ids, np.int64), classes, runner)


def _file_name(image: coco_json.Image) -> str:
    if image.file_name in (None, "") and isinstance(image.coco_url, str):  # LVIS.
        return "/".join(image.coco_url.split("/")[-2:])
    return "" if image.file_name is None else str(image.file_name)


def category_name(entry: coco_json.Category) -> str:
    return ("" if entry.name is None else str(entry.name)).strip() or str(id_key(entry.id))


def _categories(entries: list[coco_json.Category]) -> dict[int | str | None, Category]:
    categories: dict[int | str | None, Category] = {}
    for position, entry in enumerate(entries):
        key = id_key(entry.id)
        if key is None:
            raise ValueError(f"categories[{position}] has no id")
        name = category_name(entry)
        keypoints = tuple(map(str, entry.keypoints)) if isinstance(entry.keypoints, list) else ()
        label = key if isinstance(key, int) and 0 <= key < (1 << 31) - 1 else None
        if categories.setdefault(key, Category(label, name, keypoints)).name != name:
            raise ValueError(f"category id {key} is both {quoted(categories[key].name)} and {quoted(name)}")
    return categories


def _samples(
    images: list[coco_json.Image], names: list[str], finder: ImageFinder, samples: list[Sample], path: str
) -> dict[int | str | None, Sample]:
    """Adds a sample for each image, and gives them by id."""
    by_id: dict[int | str | None, Sample] = {}
    files = finder.find_all(names)
    for position, (image, name) in enumerate(zip(images, names, strict=True)):
        file, key = files.get(name), id_key(image.id)
        sample = new_sample(name, path, file, "" if file else finder.why_not(name))
        sample.in_pixels, sample.image_id = True, None if key is None else str(key)
        samples.append(sample)
        try:
            if key is None:
                raise ValueError("it has no id")
            if (first := by_id.setdefault(key, sample)) is not sample:
                problem = f"image id {key} is given to both {quoted(first.name)} and {quoted(name)}"
                if first.name != name:  # Nothing tells whose the annotations are.
                    first.defects += (Defect("annotation-unreadable", problem),)
                raise ValueError(problem)
            sample.objects = []
            sample.width, sample.height = side(image.width, "width"), side(image.height, "height")
        except ValueError as error:
            sample.defects += (Defect("annotation-unreadable", f"images[{position}]: {error}"),)
    return by_id


def _attach_annotations(
    entries: Iterable[msgspec.Raw],
    samples: dict[int | str | None, Sample],
    categories: dict[int | str | None, Category],
    reading: ReadOptions,
    dataset: Dataset,
) -> bool:
    """Gives whether one of them has the category 0."""

    def stray(rule: str, message: str, image_id: object = None) -> None:
        place = Location(dataset.path, image_id=None if image_id is None else str(image_id))
        dataset.defects.append((place, Defect(rule, message)))

    has_id_zero = uses_zero = False
    for position, raw in enumerate(entries):
        try:
            entry = coco_json.decode_annotation(raw)
        except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
            stray("annotation-unreadable", f"annotations[{position}]: {error}")
            continue
        origin = f"annotations[{position}]" if entry.id is None else f"annotation {entry.id}"
        if (entry.id is False or id_key(entry.id) == 0) and not has_id_zero:
            has_id_zero = True
            stray("ids-from-zero", "an annotation has id 0, which pycocotools takes for 'no match'", entry.image_id)
        sample, category_key = samples.get(id_key(entry.image_id)), id_key(entry.category_id)
        uses_zero |= category_key == 0
        if sample is None or not isinstance(sample.objects, list):
            stray("annotation-orphan", f"{origin}: no image has the id {quoted(entry.image_id)}", entry.image_id)
            continue
        try:
            box, category = _box(entry, sample), categories.get(category_key)
            if category is None:
                message = f"{origin}: no category has the id {quoted(entry.category_id)}"
                add_unreadable(sample, sample.objects, message, "label-unknown")
            else:
                sample.objects.append(_object(entry, box, category, origin, reading))
            if type(entry.attributes) is dict and (angle := entry.attributes.get("rotation")):
                sample.defects += (
                    Defect("box-rotated", f"{origin}: its rotation of {quoted(angle)} degrees is not applied"),
                )
        except ValueError as error:
            add_unreadable(sample, sample.objects, f"{origin}: {error}")
        sample.objects[-1].position = position
    return uses_zero


def _box(entry: coco_json.Annotation, sample: Sample) -> Box:
    values = entry.bbox
    if not values:
        outline = Outline(bytes(entry.segmentation))
        if masks.is_blank(outline) or not (sample.width and sample.height):
            raise ValueError("it has no bbox")
        return masks.bounds(outline, (sample.width, sample.height))
    if type(values) is not list or len(values) != 4:
        raise ValueError(f"bbox is {quoted(values)}, not [x, y, width, height]")
    x, y, width, height = values
    if not (type(x) is type(y) is type(width) is type(height) is float):
        x, y, width, height = (math.nan if value in (None, "?") else number(value, "a bbox value") for value in values)
    return x, y, x + width, y + height


def _object(entry: coco_json.Annotation, box: Box, category: Category, origin: str, reading: ReadOptions) -> Object:
    area, crowd = entry.area, entry.iscrowd
    if type(area) is not float:
        area = None if area in (None, "", "?") else number(area, "area")
    crowd = bool(crowd) and flag(crowd, "iscrowd")
    thing = Object(
        box, category.id, category.name, crowd, area if area is None or 0 <= area < 1e30 else None, origin=origin
    )
    thing.notation = "corner and size"
    if reading.wants_masks and len(entry.segmentation):
        thing.mask = Outline(bytes(entry.segmentation))
    if reading.keypoints and len(entry.keypoints):
        try:
            thing.keypoints = msgspec.json.decode(entry.keypoints, type=list[float] | None, strict=False)
        except msgspec.DecodeError:
            thing.keypoints = [math.nan] * 3
        if thing.keypoints and category.keypoints and len(thing.keypoints) != 3 * len(category.keypoints):
            thing.keypoints_expected = len(category.keypoints)
    return thing


def _settle_categories(
    entries: list[coco_json.Category],
    categories: dict[int | str | None, Category],
    uses_zero: bool,
    dataset: Dataset,
) -> None:
    """Decide what id 0 means, from the category list where possible, so that all splits agree."""
    for entry in entries:
        if entry.name is None or not str(entry.name).strip():
            message = f"category {quoted(entry.id)} has no name, so its id stands in for one"
            dataset.defects.append((Location(dataset.path), Defect("class-unnamed", message)))
    if zero := categories.get(0):
        own_parent = next(entry.supercategory for entry in entries if id_key(entry.id) == 0)
        is_parent = own_parent != zero.name and any(entry.supercategory == zero.name for entry in entries)
        if not uses_zero and (is_background(zero.name) or is_parent):
            dataset.notes.append(
                Aside(f"Category 0, {quoted(zero.name)}, is a placeholder without boxes, and not a class.")
            )
            del categories[0]
        else:
            dataset.shift = 1
        if uses_zero:
            message = f"category 0 is {quoted(zero.name)}, but detectors keep 0 for the background"
            # pycocotools does not mind this one, so it stays a warning whatever the trainer.
            dataset.defects.append((Location(dataset.path), Defect("ids-from-zero", message, severity="warning")))
    dataset.categories = list(categories.values())
