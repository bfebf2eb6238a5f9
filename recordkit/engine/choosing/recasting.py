"""What a worker does to a sample before the rules see it: its classes become the output's, and so does its task."""

from __future__ import annotations

from dataclasses import dataclass

import msgspec
import numpy as np
from msgspec.structs import replace

from recordkit.core.sample import ClassKey, Defect, Object, Outline, Sample, Size
from recordkit.core.text import quoted, some_of
from recordkit.images import masks
from recordkit.images.class_masks import IGNORED, read_class_mask
from recordkit.images.encode import encode_png
from recordkit.images.index_table import IndexTable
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
from recordkit.sources.recast import LEFT_OUT, relabelled, with_mask_ids


@dataclass(frozen=True)
class Recasting:
    classes: dict[ClassKey, ClassKey]
    """The classes that change. One that is left out gets the name LEFT_OUT."""
    faults: dict[ClassKey, Defect]
    """The classes that the input's own list lacks or contradicts. Their ids could mean others in the output."""
    masks: IndexTable | None
    new_task: Task | None
    names: dict[int, str]
    """The name of each class by its new id, for the objects that are made from a mask."""
    policy: Policy
    """The policy that decides whether an image with an EXIF orientation is taken upright or as stored."""
    with_outlines: bool

    def __call__(self, sample: Sample) -> Sample:
        try:
            if self.masks:
                return self._recast_mask(sample, self.masks)
            sample = relabelled(self._with_faults(sample), lambda key: self.classes.get(key, key))
            if self.new_task is None or sample.objects is None:
                return sample
            return self._as_mask(sample) if self.new_task == "segmentation" else _as_class(sample)
        except ValueError as error:
            return _refused(sample, Defect(MaskInvalid.name, str(error)))

    def _with_faults(self, sample: Sample) -> Sample:
        keys = sample.class_keys() if self.faults else ()
        found = {index: self.faults[key] for index, key in enumerate(keys) if key in self.faults}
        if not found:
            return sample
        if sample.objects is None:
            return _refused(sample, next(iter(found.values())))
        objects = [replace(t, label=None, name=None) if n in found else t for n, t in enumerate(sample.objects)]
        defects = (replace(defect, box=index) for index, defect in found.items())
        return replace(sample, objects=objects, defects=(*sample.defects, *defects))

    def _recast_mask(self, sample: Sample, table: IndexTable) -> Sample:
        if sample.class_mask is None:
            return sample
        mask = read_class_mask(sample.class_mask)
        contents = mask.contents()
        for label in table.indexes_in(contents):
            if fault := self.faults.get((label, None)):
                return _refused(sample, fault)
        change = table.describe_change(contents)
        if change or not sample.class_mask.startswith(b"\x89PNG"):
            message = change or "the mask is saved as a PNG"
            defects = (*sample.defects, Defect(MaskInvalid.name, message, None, "changed", "warning"))
            defects = sample.defects if self.new_task else defects
            sample = replace(sample, class_mask=encode_png(table.apply(mask)), defects=defects)
        sample = with_mask_ids(sample, {old or 0: new or 0 for (old, _), (new, _) in self.classes.items()})
        return self._as_objects(sample) if self.new_task else sample

    def _as_objects(self, sample: Sample) -> Sample:
        mask, frame = read_class_mask(sample.class_mask or b""), self._frame(sample)
        if frame and mask.size != frame:
            raise ValueError(f"the mask is {mask.size[0]}x{mask.size[1]}, but the image is {frame[0]}x{frame[1]}")
        objects = []
        for region in regions(mask.values):
            objects.append(Object(region.box, region.label, self.names.get(region.label), area=region.area))
            if self.with_outlines:
                objects[-1].mask = Outline(msgspec.json.encode(masks.to_coco_rle(region.draw(mask.size))))
        return replace(sample, objects=objects, in_pixels=True, class_mask=None)

    def _as_mask(self, sample: Sample) -> Sample:
        """Later objects cover earlier ones. One that cannot be drawn refuses the image, or it would be background."""
        frame = self._frame(sample)
        objects = {index: thing for index, thing in enumerate(sample.objects or ()) if thing.name != LEFT_OUT}
        defects = tuple(replace(d, box=None) for d in sample.defects if d.box is None or d.box in objects)
        if frame is None or any(map(is_error, defects)):
            return replace(sample, objects=None, defects=defects)  # The rules or the defects refuse it.
        ids = np.zeros((frame[1], frame[0]), np.uint8)
        for thing in objects.values():
            if thing.label is None and thing.name != IGNORE:
                raise ValueError(f"{describe_origin(thing)}it has no class")
            ids[_draw(thing, frame) > 0] = IGNORED if thing.label is None else thing.label
        return replace(sample, objects=None, vector=None, class_mask=encode_png(ids), defects=defects)

    def _frame(self, sample: Sample) -> Size | None:
        picture = look_at(sample, self.policy)
        return picture.frame if picture.is_usable else None


def _draw(thing: Object, frame: Size) -> masks.Mask:
    try:
        if isinstance(thing.mask, bytes):
            drawn = masks.read_png(thing.mask) > 0
            if drawn.shape != frame[::-1]:
                raise ValueError(f"its mask has not the image's size of {frame[0]}x{frame[1]}")
            return drawn.view(np.uint8)
        if thing.mask is None or masks.is_blank(thing.mask):
            raise ValueError("it has a box, but no segmentation to draw into a class mask")
        return masks.draw(thing.mask, frame)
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
