"""What a worker does to a sample before the rules see it: its classes become the output's, and so does its task."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from recordkit.core.sample import NO_CLASS, ClassKey, Defect, Location, Object, Outline, Sample, Size
from recordkit.core.text import quoted, some_of
from recordkit.images import masks
from recordkit.images.class_masks import IGNORED, read_class_mask
from recordkit.images.encode import encode_png
from recordkit.images.index_table import IndexTable
from recordkit.images.masks import Mask
from recordkit.images.regions import regions
from recordkit.rules.boxes.coordinates import NoBoxes
from recordkit.rules.boxes.geometry import describe_origin
from recordkit.rules.boxes.masks import MaskInvalid
from recordkit.rules.catalog import is_error
from recordkit.rules.images.picture import look_at
from recordkit.rules.labels.ids import LabelConflict, LabelUnknown
from recordkit.rules.policy import Policy
from recordkit.schemas.schema import Task
from recordkit.sources.labelme.document import IGNORE

LEFT_OUT = "\0left out"
"""The class name of an unwanted object. It keeps its place until it is checked, so that findings number the others
as the input does."""
GONE: ClassKey = (None, LEFT_OUT)
_PADDING = -1

Corrections = dict[Location, dict[int | None, ClassKey]]
"""What --marks and --exclude do to each record, by its `Location.identity`: the new class of each object that they
name, and under None that of the record. GONE leaves it out."""


class Lookup(NamedTuple):
    classes: dict[ClassKey, ClassKey | Defect]
    """The new id and name of each class of an input, or why it has none."""
    points: dict[ClassKey, list[int]]
    """Where the input has each keypoint of a class, if the output has them in another order."""

    @property
    def changes_nothing(self) -> bool:
        return not self.points and all(old == new for old, new in self.classes.items())

    def of(self, key: ClassKey) -> ClassKey | Defect:
        if key == NO_CLASS or key[1] in (LEFT_OUT, IGNORE):
            return key
        if key in self.classes:
            return self.classes[key]
        return LabelUnknown().defect(f"the class {quoted(key[1] or key[0])} is not in the input's list of classes")

    def only(self, keys: Collection[ClassKey]) -> Lookup:
        return Lookup({key: self.classes[key] for key in keys if key in self.classes}, self.points)


@dataclass(frozen=True)
class Relabel:
    lookup: Lookup
    masks: IndexTable | None
    new_task: Task | None
    background: int
    """What a class mask gets where no class is."""
    policy: Policy
    """The policy that decides whether an image with an EXIF orientation is taken upright or as stored."""
    with_outlines: bool
    """Whether an object that is made of a region of a class mask keeps that region as its own mask."""

    def __call__(self, sample: Sample) -> Sample:
        try:
            if self.masks:
                return self._with_new_mask(sample, self.masks)
            sample = self._with_new_classes(sample)
            if self.new_task is None or sample.objects is None:
                return sample
            return self._as_mask(sample) if self.new_task == "segmentation" else _as_class(sample)
        except ValueError as error:
            return _refused(sample, Defect(MaskInvalid.name, str(error)))

    def _with_new_classes(self, sample: Sample) -> Sample:
        """The sample itself, if no class changes."""
        old = sample.class_keys()
        found = list(map(self.lookup.of, old))
        if found == old and not self.lookup.points:
            return sample
        faults = [_of_object(fault, sample, index) for index, fault in enumerate(found) if isinstance(fault, Defect)]
        new = [NO_CLASS if isinstance(key, Defect) else key for key in found]
        if sample.objects is not None:
            objects = [
                replace(thing, label=key[0], name=key[1]) for thing, key in zip(sample.objects, new, strict=True)
            ]
            for thing, order in zip(objects, map(self.lookup.points.get, old), strict=True):
                if order and thing.keypoints and len(thing.keypoints) == 3 * len(order):
                    thing.keypoints = [value for place in order for value in thing.keypoints[3 * place : 3 * place + 3]]
            vector = sample.vector and _with_labels(sample.vector, objects)
            return replace(sample, objects=objects, vector=vector, defects=(*sample.defects, *faults))
        if faults:
            return _refused(sample, faults[0])
        if sample.label is None and sample.label_name is None:  # It lists several classes.
            return replace(sample, vector=list(dict.fromkeys(label for label, _ in new if label is not None)))
        return _of_class(sample, new[0])

    def _with_new_mask(self, sample: Sample, table: IndexTable) -> Sample:
        if sample.class_mask is None:
            return sample
        mask = read_class_mask(sample.class_mask)
        contents, classes = mask.contents(), dict[int, ClassKey]()
        for label in set(table.indexes_in(contents)) - {IGNORED}:
            if isinstance(new := self.lookup.of((label, None)), Defect):
                return _refused(sample, new)
            classes[label] = new
        if self.new_task:
            return self._as_objects(sample, table.apply(mask), classes)
        new_ids = np.arange(256, dtype=np.uint8)
        new_ids[list(classes)] = [self.background if label is None else label for label, _ in classes.values()]
        change = table.describe_change(contents)
        if change or not sample.class_mask.startswith(b"\x89PNG"):
            defect = Defect(MaskInvalid.name, change or "the mask is saved as a PNG", None, "changed", "warning")
            sample = replace(sample, defects=(*sample.defects, defect))
        elif all(new_ids[label] == label for label in classes):
            return sample
        return replace(sample, class_mask=encode_png(new_ids[table.apply(mask)]))

    def _as_objects(self, sample: Sample, ids: Mask, classes: dict[int, ClassKey]) -> Sample:
        frame, size = self._frame(sample), (ids.shape[1], ids.shape[0])
        if frame and size != frame:
            raise ValueError(f"the mask is {size[0]}x{size[1]}, but the image is {frame[0]}x{frame[1]}")
        # Classes that become one are given one value first, so that their regions join.
        kept = sorted({key for key in classes.values() if key[0] is not None})
        values = np.zeros(256, np.uint8)
        values[list(classes)] = [kept.index(key) + 1 if key in kept else 0 for key in classes.values()]
        objects = []
        for region in regions(values[ids]):
            objects.append(Object(region.box, *kept[region.label - 1], area=region.area))
            if self.with_outlines:
                objects[-1].mask = Outline(msgspec.json.encode(masks.to_coco_rle(region.draw(size))))
        return replace(sample, objects=objects, in_pixels=True, class_mask=None)

    def _as_mask(self, sample: Sample) -> Sample:
        """Later objects cover earlier ones. One that cannot be drawn refuses the image, or it would be background."""
        frame = self._frame(sample)
        objects = {index: thing for index, thing in enumerate(sample.objects or ()) if thing.name != LEFT_OUT}
        defects = tuple(replace(d, box=None) for d in sample.defects if d.box is None or d.box in objects)
        if frame is None or any(map(is_error, defects)):
            return replace(sample, objects=None, defects=defects)  # The rules or the defects refuse it.
        ids = np.full((frame[1], frame[0]), self.background, np.uint8)
        for thing in objects.values():
            if thing.label is None and thing.name != IGNORE:
                raise ValueError(f"{describe_origin(thing)}it has no class")
            ids[_draw(thing, frame) > 0] = IGNORED if thing.label is None else thing.label
        return replace(sample, objects=None, vector=None, class_mask=encode_png(ids), defects=defects)

    def _frame(self, sample: Sample) -> Size | None:
        picture = look_at(sample, self.policy)
        return picture.frame if picture.is_usable else None


def _of_object(fault: Defect, sample: Sample, index: int) -> Defect:
    if sample.objects is None:
        return fault
    return replace(fault, message=describe_origin(sample.objects[index]) + fault.message, box=index)


def _draw(thing: Object, frame: Size) -> masks.Mask:
    try:
        if thing.mask is None or (isinstance(thing.mask, Outline) and masks.is_blank(thing.mask)):
            raise ValueError("it has a box, but no segmentation to draw into a class mask")
        if (drawn := masks.pixels_of(thing.mask, frame)).shape != frame[::-1]:
            raise ValueError(f"its mask has not the image's size of {frame[0]}x{frame[1]}")
        return drawn
    except ValueError as error:
        raise ValueError(f"{describe_origin(thing)}{error}") from None


def _as_class(sample: Sample) -> Sample:
    """An image whose objects are all of one class is an example of that class."""
    objects = {index: thing for index, thing in enumerate(sample.objects or ()) if thing.name != LEFT_OUT}
    # An object that cannot be read, or whose class is unknown, might be of another class.
    for defect in sample.defects:
        if defect.box in objects and is_error(defect):
            return _refused(sample, replace(defect, box=None))
    for thing in objects.values():
        if thing.label is None:
            return _refused(sample, Defect(LabelUnknown.name, f"{describe_origin(thing)}an object has no known class"))
    keys = {(thing.label, thing.name) for thing in objects.values()}
    defects = tuple(defect for defect in sample.defects if defect.box is None)
    sample = replace(sample, objects=None, vector=None, defects=defects)
    if not keys:
        return _refused(sample, Defect(NoBoxes.name, "the image has no boxes, and so no class"))
    if len(keys) > 1:
        names = some_of(sorted(quoted(name or label) for label, name in keys), len(keys))
        return _refused(sample, Defect(LabelConflict.name, f"it has objects of {names}, and can have only one class"))
    label, name = keys.pop()
    return replace(sample, label=label, label_name=name)


def _refused(sample: Sample, cause: Defect) -> Sample:
    defects = (*(defect for defect in sample.defects if defect.box is None), replace(cause, action="refused"))
    return replace(sample, objects=None, label=None, label_name=None, class_mask=None, defects=defects)


def corrected(sample: Sample, classes: Mapping[int | None, ClassKey] | None) -> Sample:
    if classes and sample.objects:
        objects = list(sample.objects)
        for box, (label, name) in classes.items():
            if box is not None:
                objects[box] = replace(objects[box], label=label, name=name)
        return replace(sample, objects=objects, vector=sample.vector and _with_labels(sample.vector, objects))
    return _of_class(sample, classes[None]) if classes and classes.get(None, GONE) != GONE else sample


def _of_class(sample: Sample, key: ClassKey) -> Sample:
    label, name = key
    vector = [label, *sample.vector[1:]] if sample.vector and label is not None else sample.vector
    return replace(sample, label=label, label_name=name, vector=vector)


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
