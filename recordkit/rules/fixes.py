"""Carrying out what the rules decide about a record: refusing it, dropping or clipping boxes, changing its image."""

from __future__ import annotations

import dataclasses
import math

from msgspec import Struct
from msgspec.structs import replace

from recordkit.core import limits
from recordkit.core.sample import Box, Defect, Object, Outline, Sample, Size
from recordkit.images import masks
from recordkit.images.encode import encode_png, reencode, without_orientation
from recordkit.images.probe import ImageError, ImageInfo, probe
from recordkit.rules import catalog
from recordkit.rules.boxes.coordinates import BoxZeroArea, NoBoxes
from recordkit.rules.boxes.geometry import as_fractions, clip, is_speck, is_wholly_outside
from recordkit.rules.boxes.masks import MaskInvalid
from recordkit.rules.images.colors import ImageNotRgb
from recordkit.rules.images.content import ImageUndecodable
from recordkit.rules.images.picture import look_at
from recordkit.rules.images.size import ImageOversized
from recordkit.rules.inspection import Inspection
from recordkit.rules.policy import FixOptions, Policy

_ROUNDING = 0.01
"""Of a side in pixels, after it has been a float32 fraction."""


class FixResult(Struct, gc=False):
    sample: Sample | None
    """The sample to write, with boxes and keypoints as fractions. It is None if the record is refused."""
    defects: list[Defect]
    """Each with what was done about it."""
    kept: list[int]
    """The positions of the objects that remain."""
    dropped: int = 0
    frame: Size = (0, 0)


def decide(inspection: Inspection, fixes: FixOptions) -> FixResult:
    """What would be done about each defect, and which objects would stay. The sample is still the unchanged one."""
    defects = [
        defect
        if defect.action or defect.rule in fixes.leave
        else catalog.rule_named(defect.rule).mend(defect, inspection, fixes)
        for defect in inspection.defects
    ]
    frame = inspection.picture.frame or (1, 1)
    size = scaled_size(frame, fixes) if inspection.picture.info else frame
    if not defects and size == frame:
        return FixResult(inspection.sample, defects, list(range(len(inspection.boxes))), 0, size)
    if size != frame or any(defect.action == "clipped" for defect in defects):
        defects += _lost_to_fixes(inspection, defects, size)
    dropped = {defect.box for defect in defects if defect.action == "dropped"}
    kept = [index for index in range(len(inspection.boxes)) if index not in dropped]
    if dropped and not kept and not _refuses(defects) and not fixes.as_found:
        defects.append(Defect(NoBoxes.name, "no box is left after the drops", action="refused"))
    if _refuses(defects):
        return FixResult(None, defects, [], len(dropped))
    return FixResult(inspection.sample, defects, kept, len(dropped), size)


def fix(inspection: Inspection, fixes: FixOptions) -> FixResult:
    decided = decide(inspection, fixes)
    sample, defects, kept, size = decided.sample, decided.defects, decided.kept, decided.frame
    if sample is None:
        return decided
    if fixes.as_found:
        return replace(decided, sample=replace(sample, objects=sample.objects and [sample.objects[n] for n in kept]))
    picture, frame = inspection.picture, inspection.picture.frame or (1, 1)
    fixed = replace(sample, in_pixels=False, defects=())
    if picture.info and sample.image and fixes.change_images:
        try:
            fixed.image = _fix_image(sample.image, picture.info, picture.upright, size, fixes, defects)
        except ImageError as error:
            return _refused(inspection, Defect(ImageUndecodable.name, f"it cannot be saved as PNG: {error}"))
        fixed.width, fixed.height = size
        fixed.image_format = picture.info.portable_format if fixes.quality is None else probe(fixed.image).format
    if sample.class_mask and size != frame:
        fixed.class_mask = _resized_png(sample.class_mask, size)
    if fixes.draw_masks and len(kept) * frame[0] * frame[1] > limits.MAX_MASK_BYTES:
        message = f"its masks would take over the limit of {limits.MAX_MASK_BYTES >> 30} GB once decoded"
        return _refused(inspection, Defect(MaskInvalid.name, message))
    if sample.objects is not None:
        units = frame if sample.in_pixels else (1, 1)
        fixed.objects = [
            _fix_object(sample.objects[index], inspection.boxes[index], units, frame, size, fixes) for index in kept
        ]
    return replace(decided, sample=fixed)


def small_objects(sample: Sample, policy: Policy, fixes: FixOptions) -> set[int]:
    """The positions of those under `min_box_size` once clipped and scaled. Broken boxes are left to the rules."""
    if not (fixes.min_box_size and sample.objects):
        return set()
    picture = look_at(sample, dataclasses.replace(policy, decode=False))
    if not (picture.is_usable and picture.frame):
        return set()
    (width, height), small = scaled_size(picture.frame, fixes), set()
    unread = {defect.box for defect in sample.defects if catalog.is_error(defect)}
    for index, box in enumerate(as_fractions(sample, picture.frame)):
        if box[0] <= box[2] and box[1] <= box[3] and not is_wholly_outside(box) and index not in unread:
            xmin, ymin, xmax, ymax = clip(box)
            if min((xmax - xmin) * width, (ymax - ymin) * height) < fixes.min_box_size - _ROUNDING:
                small.add(index)
    return small


def shift_labels(sample: Sample, shift: int) -> Sample:
    def shifted(label: int | None) -> int | None:
        return None if label is None else label + shift

    objects = sample.objects and [replace(thing, label=shifted(thing.label)) for thing in sample.objects]
    vector = sample.vector
    if vector and sample.label is not None:
        vector = [vector[0] + shift, *vector[1:]]
    elif vector and isinstance(vector[0], int):
        # An Example may list several classes. TFDS gives -1 to images that have none.
        vector = [label if label == -1 else label + shift for label in vector]
    return replace(sample, label=shifted(sample.label), objects=objects, vector=vector)


def _lost_to_fixes(inspection: Inspection, defects: list[Defect], size: Size) -> list[Defect]:
    dropped = {defect.box for defect in defects if defect.action == "dropped"}
    return [
        Defect(BoxZeroArea.name, "once clipped and scaled, the box lies within the first pixel", index, "dropped")
        for index, box in enumerate(inspection.boxes)
        if index not in dropped and is_speck(clip(box), size)
    ]


def _refuses(defects: list[Defect]) -> bool:
    return any(defect.action == "refused" for defect in defects)


def _refused(inspection: Inspection, cause: Defect) -> FixResult:
    others = [defect for defect in inspection.defects if defect.rule != cause.rule]
    return FixResult(None, [*others, replace(cause, action="refused")], [])


def scaled_size(frame: Size, fixes: FixOptions) -> Size:
    if not (fixes.max_side or fixes.short_side):
        return frame
    scale = min((fixes.max_side or math.inf) / max(frame), (fixes.short_side or math.inf) / min(frame))
    if scale >= 1:
        return frame
    return max(1, round(frame[0] * scale)), max(1, round(frame[1] * scale))


def _fix_image(
    data: bytes, info: ImageInfo, upright: bool, size: Size, fixes: FixOptions, defects: list[Defect]
) -> bytes:
    frame = info.upright_size if upright else info.size
    if size != frame:
        defects[:] = [defect for defect in defects if defect.rule != ImageOversized.name]
        message = f"{frame[0]}x{frame[1]} is scaled to {size[0]}x{size[1]}"
        defects.append(Defect(ImageOversized.name, message, action="changed"))
    is_odd = info.color not in ("rgb", "grey")
    is_foreign = info.format != info.portable_format and not (fixes.keeps_formats and info.orientation == 1)
    if upright or (is_odd and fixes.to_rgb) or size != frame or is_foreign or fixes.quality:
        if is_odd:
            defects.append(Defect(ImageNotRgb.name, f"it is {info.color}, and is saved as RGB", action="changed"))
        return reencode(data, info, upright, size, fixes.quality)
    return data if info.orientation == 1 else without_orientation(data, info)


def _resized_png(mask: bytes, size: Size) -> bytes:
    return encode_png(masks.resize(masks.read_png(mask).astype("uint8"), size))


def _fix_object(thing: Object, box: Box, units: Size, frame: Size, size: Size, fixes: FixOptions) -> Object:
    fixed = replace(thing)
    fixed.box = clip(box)
    if thing.area is None:
        xmin, ymin, xmax, ymax = fixed.box
        fixed.area = (xmax - xmin) * size[0] * (ymax - ymin) * size[1]
    elif size != frame:
        fixed.area = thing.area * size[0] * size[1] / (frame[0] * frame[1])
    if isinstance(thing.mask, Outline):
        fixed.mask = encode_png(masks.resize(masks.draw(thing.mask, frame), size)) if fixes.draw_masks else None
    elif thing.mask and size != frame:
        fixed.mask = _resized_png(thing.mask, size)
    if thing.keypoints:
        fixed.keypoints = [value / (*units, 1)[index % 3] for index, value in enumerate(thing.keypoints)]
    return fixed
