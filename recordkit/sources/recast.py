"""Giving a sample other classes, and taking out the objects that the user does not want."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy as np
from msgspec.structs import replace

from recordkit.core.sample import ClassKey, Object, Sample
from recordkit.images.class_masks import read_class_mask
from recordkit.images.encode import encode_png
from recordkit.images.probe import ImageError

LEFT_OUT = "\0left out"
"""The class name of an unwanted object. It keeps its place until it is checked, so that findings number the others
as the input does."""

NO_CLASS: ClassKey = (None, None)
_PADDING = -1


def relabelled(sample: Sample, new_class: Callable[[ClassKey], ClassKey]) -> Sample:
    """The sample itself, if no class changes."""
    old = sample.class_keys()
    new = [key if key == NO_CLASS or key[1] == LEFT_OUT else new_class(key) for key in old]
    if new == old:
        return sample
    if sample.objects is not None:
        objects = [replace(thing, label=key[0], name=key[1]) for thing, key in zip(sample.objects, new, strict=True)]
        return replace(sample, objects=objects, vector=sample.vector and _with_labels(sample.vector, objects))
    if sample.label is None and sample.label_name is None:  # It lists several classes.
        return replace(sample, vector=[label for label, _ in new if label is not None])
    label, name = new[0]
    vector = [label, *sample.vector[1:]] if sample.vector and label is not None else sample.vector
    return replace(sample, label=label, label_name=name, vector=vector)


def with_mask_ids(sample: Sample, new_ids: Mapping[int, int]) -> Sample:
    """Change some of the ids in a class mask that is 8-bit grey already."""
    if not new_ids or not sample.class_mask:
        return sample
    try:
        ids = read_class_mask(sample.class_mask).values
    except ImageError:
        return sample  # The rules report it.
    if ids.dtype != np.uint8:
        return sample
    changed = np.array([new_ids.get(value, value) for value in range(256)], np.uint8)[ids]
    return sample if np.array_equal(changed, ids) else replace(sample, class_mask=encode_png(changed))


def without_left_out(sample: Sample) -> tuple[Sample, list[int] | None]:
    """The sample, and the former positions of its objects if any were taken out."""
    objects = sample.objects or ()
    chosen = [index for index, thing in enumerate(objects) if thing.name != LEFT_OUT]
    if len(chosen) == len(objects):
        return sample, None
    new_index: dict[int | None, int | None] = {None: None, **{old: new for new, old in enumerate(chosen)}}
    defects = tuple(replace(defect, box=new_index[defect.box]) for defect in sample.defects if defect.box in new_index)
    return replace(sample, objects=[objects[index] for index in chosen], defects=defects), chosen


def _with_labels(vector: list[float], objects: list[Object]) -> list[float]:
    """A RecordIO label vector repeats the class of each object."""
    vector = list(vector)
    for thing in objects:
        if isinstance(thing.origin, int):
            vector[thing.origin] = _PADDING if thing.label is None else thing.label
    return vector
