"""What is wrong with the encoded values, the boxes or the frames of one feature of one record."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from recordkit.core.sample import Defect, Size
from recordkit.images.class_masks import IGNORED
from recordkit.images.probe import ImageError, probe
from recordkit.rules.boxes.geometry import A_PIXEL, overshoot
from recordkit.rules.images.picture import Picture
from recordkit.rules.shared_faults import SharedDefect
from recordkit.schemas.tfds import as_corners
from recordkit.typed import wav
from recordkit.typed.decode import decode_element, decode_value, require_total
from recordkit.typed.description import BadValueError, TypedFeature, fits
from recordkit.typed.pixels import why_not
from recordkit.typed.stored import Stored


def is_worth_decoding(feature: TypedFeature, decodes_images: bool) -> bool:
    """The rules about images have seen all that can be wrong with a picture, but not with depths or class ids."""
    if feature.encoding == "image":
        return decodes_images and (feature.dtype == "float32" or bool(feature.classes) or feature.has_range)
    return feature.is_encoded


def decoded_defects(feature: TypedFeature, stored: Stored, may_be_empty: bool) -> Iterator[Defect]:
    """Elements are decoded one at a time, and those that break one rule get one finding."""
    found: list[Defect] = []
    size = 0
    for index, data in enumerate(stored.values):
        if found and found[-1].rule == "record-too-large":
            break
        if not data and may_be_empty:
            continue
        try:
            value = np.asarray(decode_element(feature, stored, index))
            require_total(feature, size := size + value.nbytes * (feature.encoding == "zlib"))
            defects = list(_defects_of(feature, value))
        except BadValueError as error:
            is_said = feature.encoding == "image"  # By the rules about images, and by `misshapen`.
            defects = [] if is_said else [Defect(error.rule, str(error))]
            if feature.encoding == "wav" and "float" not in feature.dtype and _is_compressed(data):
                message = f"{feature.key} holds compressed samples, which were not decoded"
                defects = [SharedDefect(error.rule, message, severity="warning")]
        else:
            defects += _sound_defects(feature, data) if feature.encoding == "wav" else ()
        found += defects
    return _one_for_each_rule(found)


def _one_for_each_rule(found: list[Defect]) -> Iterator[Defect]:
    """The first stands for the others. One that is shared among records must keep its message."""
    for rule, count in Counter(defect.rule for defect in found).items():
        first = min((one for one in found if one.rule == rule), key=lambda one: isinstance(one, SharedDefect))
        is_counted = count > 1 and not isinstance(first, SharedDefect)
        yield replace(first, message=f"{first.message}; likewise {count - 1:,} more") if is_counted else first


def _is_compressed(sound: bytes) -> bool:
    try:
        return wav.read(sound).is_compressed
    except ValueError:
        return False


def _defects_of(feature: TypedFeature, value: Any) -> Iterator[Defect]:
    if not value.size or value.dtype.kind not in "iuf":
        return
    if feature.is_mask and feature.classes:
        if len(unknown := value[(value >= feature.classes) & (value != IGNORED)]):
            message = f"{feature.key} holds the class {unknown[0]}, but there are {feature.classes:,}"
            yield Defect("value-out-of-range", message)
    elif feature.has_range:
        low, high = (-np.inf if feature.minimum is None else feature.minimum), feature.maximum
        is_inside = np.isfinite(value) & (value >= low) & (value <= (np.inf if high is None else high))
        if not is_inside.all():
            allowed = f"at least {low}" if high is None else f"{low} to {high}"
            yield Defect("value-out-of-range", f"{feature.key} holds {value[~is_inside][0]!s}, and not {allowed}")
    elif value.dtype.kind == "f" and not np.isfinite(value).all():
        yield SharedDefect(
            "value-not-finite", f"{feature.key} holds {'NaN' if np.isnan(value).any() else 'an infinity'}"
        )


def _sound_defects(feature: TypedFeature, data: bytes) -> Iterator[Defect]:
    if feature.is_inferred and (cause := wav.refusal(data)):
        yield SharedDefect("value-undecodable", f"{feature.key}: {cause}", severity="warning")
    if feature.sample_rate and (rate := wav.read(data).rate) != feature.sample_rate:
        message = f"{feature.key} has {rate:,} samples a second, not {feature.sample_rate:,}"
        yield SharedDefect("shape-mismatch", message, severity="warning")


def box_defects(feature: TypedFeature, stored: Stored, frame: Size | None) -> Iterator[Defect]:
    """Boxes that are no part of a sample. No job can clip or drop them, so an error here refuses the record."""
    box_format, flat = feature.box_format or "", np.ravel(stored.values).tolist()
    has_units = box_format.startswith("REL_") or frame is not None
    found: list[Defect] = []
    for index, (xmin, ymin, xmax, ymax) in enumerate(as_corners(flat, box_format, frame or (1, 1))):
        if not np.isfinite(xmin + ymin + xmax + ymax):
            defect = Defect("box-not-finite", "is not finite")
        elif xmin > xmax or ymin > ymax:
            defect = Defect("box-inverted", "has xmin > xmax" if xmin > xmax else "has ymin > ymax")
        elif has_units and overshoot((xmin, ymin, xmax, ymax), frame) > A_PIXEL:
            defect = Defect("box-out-of-bounds", "reaches past the border")
        elif xmin == xmax or ymin == ymax:  # Where a record must have a box, this stands for none.
            defect = Defect("box-zero-area", "has no area", severity="warning")
        else:
            continue
        numbers = ", ".join(f"{value:.6g}" for value in flat[4 * index : 4 * index + 4])
        message = f"box {index} of {feature.key} {defect.message}: [{numbers}] as {box_format}"
        found.append(replace(defect, message=message))
    return _one_for_each_rule(found)


def is_camera(feature: TypedFeature) -> bool:
    """Whether its images follow one another in time."""
    return feature.encoding == "image" and not feature.is_mask and "steps" in feature.axis_names


def misshapen(feature: TypedFeature, images: Sequence[bytes]) -> list[Defect]:
    """Judged by the headers. An image without one has its own finding."""
    stated, defects, sizes = feature.shape[-3:-1], [], dict[int, str]()
    for index, data in enumerate(images):
        try:
            info = probe(data)
        except ImageError:
            continue
        name, sizes[index] = f"{feature.key}[{index}]" if len(images) > 1 else feature.key, "{}×{}".format(*info.size)
        if not fits((info.height, info.width), stated):
            size = "×".join(str(side or "any") for side in reversed(stated))
            defects.append(Defect("shape-mismatch", f"{name} is {sizes[index]}, but its stated size is {size}"))
        elif refusal := why_not(data, info, feature.dtype, feature.shape[-1]):
            defects.append(Defect("shape-mismatch", f"{name}: {refusal}"))
    if feature.is_inferred and is_camera(feature) and len(counts := Counter(sizes.values())) > 1:
        usual = counts.most_common(1)[0][0]
        odd = next(index for index, size in sizes.items() if size != usual)
        if 2 * counts[usual] > len(sizes):  # Else they are pictures of any size, and no clip.
            message = f"{feature.key}[{odd}] is {sizes[odd]}, but most of its frames are {usual}"
            defects.append(Defect("shape-mismatch", message, severity="warning"))
    return list(_one_for_each_rule(defects))


def blank_frames(feature: TypedFeature, images: Sequence[bytes], pictures: Sequence[Picture]) -> Iterator[Defect]:
    """A film may fade to black, but a robot's camera does not."""
    is_blank = [picture.only_color is not None for picture in pictures]
    if feature.shape[-1] == 1:  # The numbers of depths and ids may differ by less than an eye could see.
        is_blank = [seems and _is_constant(feature, data) for seems, data in zip(is_blank, images, strict=True)]
    if is_blank and all(is_blank):
        shade = "black" if all(max(picture.only_color or ()) <= 2 for picture in pictures) else "of one colour"
        yield SharedDefect("image-blank", f"every frame of {feature.key} is {shade}")
    elif any(is_blank) and feature.levels[0].key == "steps" and feature.shape[-1] != 1:
        yield SharedDefect("image-blank", f"some frames of {feature.key} are of one colour")


def _is_constant(feature: TypedFeature, data: bytes) -> bool:
    try:
        pixels = decode_value(feature, data)
    except BadValueError:
        return False
    return bool(pixels.min() == pixels.max())
