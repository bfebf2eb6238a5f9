"""Holding the records of a batch to the description of their features."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Iterator

import numpy as np

from recordkit.containers.tfrecord.column import Integers
from recordkit.containers.tfrecord.table import Table
from recordkit.core.sample import Defect
from recordkit.rules.boxes.coordinates import COORDINATE_RULES
from recordkit.rules.inspection import InspectedBatch, Inspection
from recordkit.rules.shared_faults import SharedDefect
from recordkit.rules.typed.values import box_defects, decoded_defects, is_worth_decoding, misshapen
from recordkit.typed.description import BadValueError, Description, Level, TypedFeature
from recordkit.typed.stored import Stored, misaligned, stored_of

_ABOUT_FLAT_LISTS = ("missing-feature", "wrong-type", "length-mismatch")


def check_typed(batch: InspectedBatch, description: Description, running: Collection[str]) -> Counter[str]:
    """Add the defects that the `running` rules find. Returns how many records some further rules examined here."""
    roles = batch.origin.schema.keys if batch.origin.schema else {}
    features = description.features.values()
    boxes = [feature.key for feature in features if feature.box_format and feature.key not in roles.values()]
    decoded = {f.key: f for f in features if is_worth_decoding(f, batch.policy.decode) and f.key != roles.get("mask")}
    look = _Look(description, decoded, boxes, batch.origin.contents.may_be_empty)
    is_for_all = bool(decoded or boxes or description.has_episodes)
    for row in range(len(batch)) if is_for_all else _suspect_rows(description, batch.batch.table):
        record = batch.records[row]
        record.defects += [defect for defect in look.at(record) if defect.rule in running]
    for role in ("image", "mask"):
        if (feature := description.features.get(roles.get(role, ""))) and "shape-mismatch" in running:
            _check_own_image(batch, feature, role)
    names = [rule.name for rule in COORDINATE_RULES if boxes]
    names += ["value-not-finite"] * any(f.encoding == "tensor" or "float" in f.dtype for f in decoded.values())
    names += ["value-out-of-range"] * any(f.classes or f.has_range for f in decoded.values())
    return Counter({name: len(batch) for name in names if name in running})


def _check_own_image(batch: InspectedBatch, feature: TypedFeature, role: str) -> None:
    if feature.encoding == "image" and (any(feature.shape[:2]) or feature.shape[-1] != 3):
        for record in batch.records:
            data = record.sample.image if role == "image" else record.sample.class_mask
            record.defects += misshapen(feature, [data or b""])


class _Look:
    def __init__(
        self, description: Description, decoded: Collection[str], boxes: Collection[str], may_be_empty: Collection[str]
    ) -> None:
        self._description, self._decoded, self._boxes, self._may_be_empty = description, decoded, boxes, may_be_empty
        self._steps, self._flags = description.steps if description.has_episodes else None, description.flags

    def at(self, record: Inspection) -> Iterator[Defect]:
        if (features := record.record.features) is None:
            return
        # What the flat lists or the schema have shown already is not said again in other words.
        faulted = {
            word for d in record.defects if d.severity != "warning" for word in d.message.replace(",", " ").split()
        }
        found: list[tuple[TypedFeature, Stored]] = []
        for feature in self._description.features.values():
            if faulted and not faulted.isdisjoint(feature.stored_keys):
                continue
            try:
                found.append((feature, stored := stored_of(feature, features)))
            except BadValueError as error:
                if not (feature.is_inferred and error.rule in _ABOUT_FLAT_LISTS):
                    yield Defect("shape-mismatch" if error.rule == "length-mismatch" else error.rule, str(error))
                continue
            if feature.key in self._decoded:
                yield from decoded_defects(feature, stored, feature.is_inferred and feature.key in self._may_be_empty)
            if feature.key in self._boxes:
                yield from box_defects(feature, stored, record.picture.frame)
        for fault in misaligned(pair for pair in found if pair[0].is_inferred):
            yield SharedDefect(fault.rule, str(fault), severity="warning")
        if faults := list(misaligned(pair for pair in found if not pair[0].is_inferred)):
            yield from (Defect(fault.rule, str(fault)) for fault in faults)
        elif self._steps:
            yield from self._episode_defects(found)

    def _episode_defects(self, found: list[tuple[TypedFeature, Stored]]) -> Iterator[Defect]:
        lengths = [stored.lengths[0][0] for feature, stored in found if feature.levels[:1] == (self._steps,)]
        if lengths and not any(lengths):
            yield Defect("episode-empty", "the episode has no steps")
            return
        for feature, stored in found:
            if feature.key in self._flags:
                is_first, places = feature.key.endswith("first"), np.flatnonzero(stored.values).tolist()
                if places != [0 if is_first else len(stored.values) - 1]:
                    yield SharedDefect("episode-flags", f"{feature.key} {_wrong_places(places, is_first)}")


def _wrong_places(places: list[int], is_first: bool) -> str:
    if not places:
        return "is never set"
    where = "another step" if len(places) == 1 else "several steps"
    return f"is set on {where}, and belongs on the {'first' if is_first else 'last'} alone"


def _suspect_rows(description: Description, table: Table) -> list[int]:
    """The rows in which the length or a value of some list may not fit the description.

    This clears most records of a table at once, so that tokens and rows need not be decoded one by one.
    """
    by_key, is_suspect = table.by_key(), np.zeros(table.size, bool)
    counts_of_level: dict[Level, Integers] = {}
    for feature in description.features.values():
        is_list = bool(feature.levels) and feature.levels[0].kind == "feature_list"
        if feature.is_ragged or (is_list and not feature.is_inferred):
            return list(range(table.size))
        lengths = np.zeros(table.size, np.int64)
        for column in by_key.get(feature.key, ()):
            if column.kind == ("sequence" if is_list else feature.kind):
                lengths[column.rows] = column.lengths
                if column.kind == "int64" and (bounds := _bounds(feature)):
                    is_suspect[column.row_of_each_value[(column.values < bounds[0]) | (column.values > bounds[1])]] = 1
        shape = () if feature.is_encoded or is_list else feature.shape
        counts, rest = np.divmod(lengths, math.prod(filter(None, shape)))
        stated = None if None in shape else feature.levels[0].length if feature.levels else 1
        is_odd = rest != 0 if stated is None else (rest != 0) | (counts != stated)
        is_suspect |= is_odd & (lengths > 0) if feature.optional else is_odd
        if feature.levels:
            is_suspect |= counts != counts_of_level.setdefault(feature.levels[0], counts)
    return np.flatnonzero(is_suspect).tolist()


def _bounds(feature: TypedFeature) -> tuple[int, int] | None:
    if feature.dtype.endswith("64"):
        return None
    return (0, 1) if feature.dtype == "bool" else (np.iinfo(feature.dtype).min, np.iinfo(feature.dtype).max)
