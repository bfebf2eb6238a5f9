"""The rules about images, boxes and classes, applied to keys that are no part of a record's sample."""

from __future__ import annotations

import dataclasses
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
from msgspec.structs import replace

from recordkit.containers.tfrecord.column import Column
from recordkit.core.sample import Defect, Feature, Sample, Severity
from recordkit.core.text import some_of
from recordkit.rules.boxes.coordinates import BoxInverted
from recordkit.rules.features.profiles import SeriesProfile
from recordkit.rules.features.stated import description_for, spec_for
from recordkit.rules.images import content, size
from recordkit.rules.inspection import InspectedBatch, Inspection
from recordkit.rules.labels.ids import LabelUnknown
from recordkit.rules.policy import Policy
from recordkit.rules.subjects import EXAMPLES
from recordkit.schemas.batch import Batch, Record
from recordkit.schemas.fitting import byte_values
from recordkit.specs.agreement import is_rare
from recordkit.specs.profile import KeyProfile

if TYPE_CHECKING:
    from recordkit.typed.description import Description

_IMAGE_RULES = (
    content.ImageMissing(),
    content.ImageUndecodable(),
    content.ImageDamaged(),
    content.ImageFormatMismatch(),
    size.ImageRotated(),
    size.ImageOversized(),
)
_CLASS_KEY = re.compile(r"(?i)(.*/)?(labels?|class(es)?|target)(_ids?)?")
_LOWER_CORNER = re.compile(r"(?i)(?P<start>(?:.*(?:[^a-z]|box))?)(?P<axis>[xy])(?P<gap>_?)min(?P<end>s?)")
_FLAT_BOXES = re.compile(r"(?i)(.*[/_])?b?box(es)?")


def check_own_keys(batch: InspectedBatch, running: Collection[str]) -> Counter[str]:
    """Add the defects that the `running` rules find, and count for each rule the records that only this examines."""
    examined: Counter[str] = Counter()
    if not EXAMPLES.applies(batch):
        return examined
    description = description_for(batch)
    if description:
        from recordkit.rules.typed.check import check_typed  # Tables and photos are spared the import.

        examined |= check_typed(batch, description, running)
    _check_images(batch, description, running, examined)
    columns = batch.batch.other_features.columns
    found = [*_inverted_boxes(columns, batch, examined), *_unknown_classes(columns, batch, examined)]
    for row, defect in found:
        if defect.rule in running:
            batch.records[row].defects.append(defect)
    return examined


def _check_images(
    batch: InspectedBatch, description: Description | None, running: Collection[str], examined: Counter[str]
) -> None:
    """Each further image is put to the rules as a sample of its own, and its defects go to its record."""
    schema, spec = batch.origin.schema, spec_for(batch)
    contents = batch.origin.contents
    typed = {f.values_key: f for f in description.features.values() if f.encoding == "image"} if description else {}
    stated = [key for key, expected in spec.features.items() if expected.image] if spec else []
    stated += [key for key, feature in typed.items() if not feature.is_inferred]
    keys = [key for key in dict.fromkeys([*contents.images, *stated]) if schema and key not in schema.keys.values()]
    if not keys:
        return
    origin = dataclasses.replace(batch.origin, task="unlabelled")
    policy = dataclasses.replace(batch.policy, near_duplicates=False)
    for record in batch.records:
        names: set[str] = set()
        for key in keys:
            values = byte_values((record.record.features or {}).get(key, Feature(None, [])))
            images = InspectedBatch(
                Batch(origin, [Record(record.record.place, Sample(image=v)) for v in values]), policy
            )
            for index, (value, image) in enumerate(zip(values, images.records, strict=True)):
                if value or key in stated or key not in contents.may_be_empty:
                    names.update(rule.name for rule in _IMAGE_RULES)
                    # That an image belongs here is only inferred from the other records, unless the spec states it.
                    severity: Severity | None = None if value or key in stated else "warning"
                    _check_image(record, image, key if len(values) == 1 else f"{key}[{index}]", severity, running)
            if key in typed and values:
                from recordkit.rules.typed.values import blank_frames, is_camera, misshapen

                found = misshapen(typed[key], values)
                if is_camera(typed[key]):
                    names.add("image-blank")
                    found += blank_frames(typed[key], values, [image.picture for image in images.records])
                record.defects += [defect for defect in found if defect.rule in running]
        examined.update(names)


def _check_image(
    record: Inspection, image: Inspection, name: str, severity: Severity | None, running: Collection[str]
) -> None:
    for rule in _IMAGE_RULES:
        for defect in rule.check(image) if rule.name in running else ():
            message = f"{name}: {defect.message}"
            record.defects.append(replace(defect, message=message, severity=severity or defect.severity))
            # A job can save only the sample's image anew, so it must not count on that to mend this one.
            record.picture.is_usable = False


def _inverted_boxes(
    columns: Sequence[Column], batch: InspectedBatch, examined: Counter[str]
) -> Iterator[tuple[int, Defect]]:
    """Keys such as `xmin` and `xmax` say which corner is which, whatever the units are."""
    numbers = {column.key.lower(): column for column in columns if column.kind in ("float", "int64")}
    for key, low in numbers.items():
        if high := numbers.get(_upper_corner(key, numbers)):
            rows, in_low, in_high = np.intersect1d(low.rows, high.rows, return_indices=True)
            are_even = rows[low.lengths[in_low] == high.lengths[in_high]]
            if batch.origin.task != "detection":
                examined[BoxInverted.name] = max(examined[BoxInverted.name], len(are_even))
            owners = low.row_of_each_value
            lows, highs = (column.values[np.isin(column.row_of_each_value, are_even)] for column in (low, high))
            owners = owners[np.isin(owners, are_even)]
            for index in np.flatnonzero(lows > highs).tolist():
                box = index - owners.searchsorted(owners[index])
                message = f"box {box} has {low.key} {lows[index]!s} > {high.key} {highs[index]!s}"
                yield int(owners[index]), Defect(BoxInverted.name, message)


def _upper_corner(key: str, keys: Collection[str]) -> str:
    """`xmax` for `xmin`, and so on, or else nothing. `x_min` may be any statistic, unless a `y_min` is beside it."""
    if (match := _LOWER_CORNER.fullmatch(key)) is None:
        return ""
    start, axis, gap, end = match.groups()
    is_a_box = not gap or all(f"{start}{each}{gap}{side}{end}" in keys for each in "xy" for side in ("min", "max"))
    return f"{start}{axis}{gap}max{end}" if is_a_box else ""


def _unknown_classes(
    columns: Sequence[Column], batch: InspectedBatch, examined: Counter[str]
) -> Iterator[tuple[int, Defect]]:
    """Only --num-classes says that a key such as `label` holds a class, and not any number."""
    if not (classes := batch.policy.num_classes):
        return
    if batch.origin.task == "classification":
        # The decoder takes -1 for no class, as TFDS writes it for a whole test split.
        unlabelled = [row for row, record in enumerate(batch.records) if record.sample.vector == [-1]]
        if len(unlabelled) < len(batch) or (len(batch) == 1 and batch.origin.split != "test"):
            yield from ((row, Defect(LabelUnknown.name, "label -1 is negative")) for row in unlabelled)
    if batch.origin.task not in (None, "unlabelled"):
        return
    candidates = [column for column in columns if column.kind == "int64" and _CLASS_KEY.fullmatch(column.key)]
    examined[LabelUnknown.name] += max((len(column.rows) for column in candidates), default=0)
    for column in candidates:
        labels, owners = column.values, column.row_of_each_value
        is_negative, last = labels < 0, classes - 1
        if column.lengths.max(initial=0) > 1:
            # The classes of boxes or tokens may count from 1, and such lists are often padded with a negative number.
            last = classes
            is_negative &= is_rare(len(np.unique(owners[is_negative])), max(len(column.rows), 40))
        is_unknown = is_negative | (labels > last)
        for row, label in dict(zip(owners[is_unknown].tolist(), labels[is_unknown].tolist(), strict=True)).items():
            cause = "is negative" if label < 0 else f"is beyond --num-classes {classes}"
            yield row, Defect(LabelUnknown.name, f"{column.key} holds {label}, which {cause}")


def unexamined_features(everything: Sequence[SeriesProfile], policy: Policy) -> Iterator[str]:
    """Sentences about the features that no rule could judge."""
    if policy.spec and not everything:
        yield "The spec, since the input holds no Examples."
    yield from dict.fromkeys(sentence for series in everything for sentence in series.unread)
    keys = [(series, key, seen) for series in everything for key, seen in series.profile.keys.items() if seen.kind]
    if any(not series.spec and not series.origin.task for series, _, _ in keys):
        yield (
            "Whether lengths and values are those that the model expects, since records were only compared with each "
            "other. Write a spec with `recordkit info --save-spec`, and give it with --spec."
        )
    sentences = {
        "The ranges of {}, which the spec does not name.": (
            key for series, key, _ in keys if series.spec and key not in series.spec.features
        ),
        "The boxes in {}, since the order and the units of their numbers are unknown.": (
            key
            for series, key, seen in keys
            if seen.kind != "bytes" and _FLAT_BOXES.fullmatch(key) and not series.holds_boxes(key)
        ),
        "Whether the boxes in {} and the keys beside it lie inside their images, since their units are unknown.": (
            key for _, key, _ in keys if (corner := _LOWER_CORNER.fullmatch(key)) and corner["axis"] in "xX"
        ),
        "Whether {} holds classes that the model has; give their number with --num-classes.": (
            key
            for series, key, seen in keys
            if seen.kind == "int64" and _CLASS_KEY.fullmatch(key)
            if not (policy.num_classes or series.stated(key).has_range)
        ),
        'What the bytes in {} hold, which is in no known format; a spec can state their size as "bytes".': (
            key for series, key, seen in keys if _is_opaque(series, key, seen)
        ),
        'The images in {}, which the first records do not show; state "image": true in a spec.': (
            key
            for series, key, seen in keys
            if seen.holds_images
            and key not in series.images
            and not (series.stated(key).image or series.is_decoded(key))
        ),
    }
    for sentence, named in sentences.items():
        if text := some_of(sorted(set(named))):
            yield sentence.format(text)


def _is_opaque(series: SeriesProfile, key: str, seen: KeyProfile) -> bool:
    is_known = key in series.sized or key in series.images or series.stated(key).bytes is not None
    is_known = is_known or series.is_decoded(key)
    return seen.looks["binary"] > seen.looks["text"] + seen.looks["image"] and not is_known
