"""What is wrong inside the encoded values and the boxes of one feature of one record."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
from msgspec.structs import replace

from recordkit.core.sample import Defect, Size
from recordkit.images.class_masks import IGNORED
from recordkit.rules.boxes.geometry import A_PIXEL, overshoot
from recordkit.rules.shared_faults import SharedDefect
from recordkit.schemas.box_formats import as_corners
from recordkit.typed import wav
from recordkit.typed.decode import decode_element, require_total
from recordkit.typed.description import BadValueError, TypedFeature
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
            is_said = feature.encoding == "image"  # By the rules about images, and by `frames.misshapen`.
            defects = [] if is_said else [Defect(error.rule, str(error))]
            if feature.encoding == "wav" and "float" not in feature.dtype and _is_compressed(data):
                message = f"{feature.key} holds compressed samples, which were not decoded"
                defects = [SharedDefect(error.rule, message, severity="warning")]
        else:
            defects += _sound_defects(feature, data) if feature.encoding == "wav" else ()
        found += defects
    return one_for_each_rule(found)


def one_for_each_rule(found: list[Defect]) -> Iterator[Defect]:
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
    return one_for_each_rule(found)
