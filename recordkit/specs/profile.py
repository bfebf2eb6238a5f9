"""What the features of many Examples are like, and the spec that follows from it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import msgspec
import numpy as np

from recordkit.containers.files import RecordFile
from recordkit.containers.tfrecord.column import Column, Integers
from recordkit.containers.tfrecord.table import Table, parse_table
from recordkit.core.sample import Kind, Location
from recordkit.images.probe import recognise
from recordkit.specs.agreement import FEWEST_TO_COMPARE, Agreement, PlaceOfRow, is_rare
from recordkit.specs.spec import Expected, Spec

MOST_KEYS = 2000
PRESENT, ABSENT, BLANK = range(3)
"""A blank feature has its key and no kind, which is how TFX writes a missing value."""

PER_OBJECT = re.compile(r"(?i)(^|[/_.])(objects?/|(b?box(es)?|[xy]_?m(in|ax)s?|keypoints?)($|[/_.]))")
"""Keys of lists that have values for each object in an image. Most images may well have just one object."""

_MOST_DISTINCT = 1000
_LONGEST_COUNTED_VALUE = 200
_VALUES_LOOKED_AT = 4
_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0e-\x1f]")
_INFERRED_FROM_FILES, _INFERRED_FROM_RECORDS, _INFERRED_FROM_BYTES = 8, 1000, 8 << 20
_INFERRED_FROM_ALL_BYTES = 64 << 20


def is_image(value: bytes) -> bool:
    """Whether a value under an unknown key starts like an image in a format that TensorFlow decodes."""
    return recognise(value) in ("jpeg", "png", "gif", "bmp", "webp")


@dataclass
class KeyProfile:
    """What one key holds. For a feature list, the kinds, lengths and values are those of its steps."""

    presence: Agreement = field(default_factory=Agreement)
    kinds: Counter[Kind] = field(default_factory=Counter)
    sequences: int = 0
    """In how many records it is a feature list."""
    lengths: Agreement = field(default_factory=Agreement)
    sizes: Agreement = field(default_factory=Agreement)
    """The size in bytes of each value, where the kind is bytes."""
    ranges: dict[str, tuple[Any, Any]] = field(default_factory=dict)
    """The least and the greatest of "length", "steps", "bytes", and of the finite values of each kind of number."""
    nan: Agreement = field(default_factory=Agreement)
    """The records that hold a NaN, all under the value 1; like `infinite`."""
    infinite: Agreement = field(default_factory=Agreement)
    looks: Counter[str] = field(default_factory=Counter)
    """How many of a few values from each batch are "image", "binary", "text" or "empty"."""
    common: Counter[int | bytes] | None = field(default_factory=Counter)
    """How often each value occurs. None where they are not counted, or too many differ."""

    @property
    def records(self) -> int:
        return self.presence.counts[PRESENT]

    @property
    def kind(self) -> Kind | None:
        return max(sorted(self.kinds), key=self.kinds.__getitem__, default=None)

    @property
    def holds_images(self) -> bool:
        return self.looks["image"] > self.looks["binary"] + self.looks["text"]

    @property
    def array_size(self) -> int | None:
        """The size that nearly all values have, if they are raw arrays. Text may be of one size by chance."""
        is_raw = 3 * self.looks["binary"] > self.looks["text"]  # Pixels of a middling grey look like text.
        return self.sizes.usual or None if is_raw and not self.holds_images else None

    def is_common(self, records: Agreement) -> bool:
        """Whether so many records hold a NaN, or an infinity, that it may stand for a missing value."""
        return records.total > 2 and not is_rare(records.total, self.records)

    def observe(self, column: Column, place_of: PlaceOfRow, count_values: bool) -> None:
        if column.kind == "sequence":
            self.sequences += len(column.rows)
            self._widen("steps", column.lengths)
            for step in column.steps:
                self.observe(step, place_of, count_values)
            return
        if column.kind is None:
            return
        self.kinds[column.kind] += len(column.rows)
        self.lengths.add(Agreement.of(column.lengths, column.rows, place_of))
        self._widen("length", column.lengths)
        if column.kind == "bytes":
            self.sizes.add(Agreement.of(sizes := column.sizes, column.row_of_each_value, place_of))
            self._widen("bytes", sizes)
            self.looks.update(map(_look_of, column.first_values(_VALUES_LOOKED_AT)))
            count_values = count_values and sizes.max(initial=0) <= _LONGEST_COUNTED_VALUE
        elif column.kind == "float" and not (is_finite := np.isfinite(column.values)).all():
            self._widen("float", column.values[is_finite])
            for records, test in ((self.nan, np.isnan), (self.infinite, np.isinf)):
                records.add(
                    Agreement.of_one_value(1, np.unique(column.row_of_each_value[test(column.values)]), place_of)
                )
        else:
            self._widen(column.kind, column.values)
        is_counted = count_values and column.kind != "float" and self.common is not None
        self._count(Counter(column.values.tolist()) if is_counted else None)

    def add(self, later: KeyProfile, first_record: int) -> None:
        for name in ("presence", "lengths", "sizes", "nan", "infinite"):
            getattr(self, name).add(getattr(later, name), first_record)
        self.kinds.update(later.kinds)
        self.looks.update(later.looks)
        self.sequences += later.sequences
        for name, extremes in later.ranges.items():
            self._widen(name, np.array(extremes))
        self._count(later.common)

    def _widen(self, name: str, values: Any) -> None:
        if len(values):
            least, greatest = values.min().item(), values.max().item()
            before = self.ranges.get(name, (least, greatest))
            self.ranges[name] = min(before[0], least), max(before[1], greatest)

    def _count(self, values: Counter[int | bytes] | None) -> None:
        if self.common is not None and values is not None:
            self.common.update(values)
        if values is None or len(self.common or ()) > _MOST_DISTINCT:
            self.common = None


def holds_arrays(column: Column) -> bool:
    """Whether a column starts with bytes that are neither text nor an encoded image."""
    parts = (part for part in column.steps or [column] if part.kind == "bytes")
    return any(_look_of(value) == "binary" for part in parts for value in part.first_values(_VALUES_LOOKED_AT))


def _look_of(value: bytes) -> str:
    if not value:
        return "empty"
    if is_image(value):
        return "image"
    start = value[:256]
    if len(start) >= 64 and len(set(start)) <= 3:
        return "binary"  # An even colour, whichever characters its bytes happen to be.
    is_text = not _CONTROL_BYTE.search(start) and 8 * start.decode(errors="replace").count("\ufffd") < len(start)
    return "text" if is_text else "binary"


@dataclass
class Profile:
    """The features of the records of one series. Its size follows the number of keys, and not of records."""

    keys: dict[str, KeyProfile] = field(default_factory=dict)
    everyone: Agreement = field(default_factory=Agreement)
    """All records so far, as those from which a key that has not been seen yet is absent."""
    has_too_many_keys: bool = False

    def observe(self, table: Table, place_of: PlaceOfRow, count_values: bool = False) -> None:
        rows, by_key = table.rows, table.by_key()
        self._admit(by_key)
        nobody = Agreement.of_one_value(ABSENT, rows, place_of)
        for key, profile in self.keys.items():
            columns = by_key.get(key, ())
            profile.presence.add(_presence(columns, table.size, rows, place_of) if columns else nobody)
            for column in columns:
                profile.observe(column, place_of, count_values)
        self.everyone.add(nobody)

    def add(self, later: Profile, first_record: int = 0) -> None:
        self._admit(later.keys)
        for key, profile in self.keys.items():
            profile.add(later.keys.get(key) or KeyProfile(later.everyone), first_record)
        self.everyone.add(later.everyone, first_record)
        self.has_too_many_keys |= later.has_too_many_keys

    def _admit(self, keys: Iterable[str]) -> None:
        for key in sorted(set(keys) - self.keys.keys()):
            if len(self.keys) < MOST_KEYS:
                self.keys[key] = KeyProfile()
                self.keys[key].presence.add(self.everyone)
            else:
                self.has_too_many_keys = True

    def nearly_required(self) -> list[str]:
        """The keys that all or nearly all records have. Where blanks are a habit, a blank makes its key optional."""
        presences = {key: profile.presence for key, profile in self.keys.items()}
        has_blanks = any(not is_rare(presence.counts[BLANK], presence.total) for presence in presences.values())
        return [
            key
            for key, presence in presences.items()
            if (presence.only if PER_OBJECT.search(key) else presence.usual) == PRESENT
            and not (has_blanks and presence.counts[BLANK])
        ]


def _presence(columns: Sequence[Column], size: int, rows: Integers, place_of: PlaceOfRow) -> Agreement:
    if len(columns) == 1 and columns[0].kind and len(columns[0].rows) == len(rows):
        return Agreement.of_one_value(PRESENT, rows, place_of)
    states = np.full(size, ABSENT)
    for column in columns:
        states[column.rows] = PRESENT if column.kind else BLANK
    return Agreement.of(states[rows], rows, place_of)


def spec_of(profiles: Sequence[Profile]) -> Spec:
    """What nearly all records of the series agree in. A key that a whole series lacks is not required."""
    whole = Profile()
    for profile in profiles:
        whole.add(profile)
    required, features = set(whole.nearly_required()), {}
    for key, seen in sorted(whole.keys.items()):
        if seen.kind is None or seen.kind == "sequence":
            continue  # No record has a value for it, so nothing tells its kind.
        own = [profile.keys.get(key) or KeyProfile() for profile in profiles if profile.everyone.total]
        length = seen.lengths.only if PER_OBJECT.search(key) else seen.lengths.usual
        has_range = not seen.is_common(seen.nan)  # A range would forbid a usual NaN.
        least, greatest = seen.ranges.get(seen.kind, (None, None)) if has_range else (None, None)
        features[key] = Expected(
            seen.kind,
            sequence=2 * seen.sequences > seen.records,
            required=(key in required and all(series.records for series in own)) or None,
            length=length or None,
            min=shortest_number(least) if seen.kind != "bytes" else None,
            max=shortest_number(greatest) if seen.kind != "bytes" else None,
            bytes=seen.array_size if seen.kind == "bytes" else None,
            image=seen.kind == "bytes"
            and seen.holds_images
            and is_rare(seen.sizes.counts[0], max(seen.records, FEWEST_TO_COMPARE)),
        )
    return Spec(features)


def shortest_number(number: float | None) -> float | None:
    """A float32 with no more digits than it needs: 0.1, and not 0.10000000149011612."""
    return float(str(np.float32(number))) if isinstance(number, float) else number


def infer_spec(files: Sequence[RecordFile]) -> Spec:
    """A spec for parsing, which states only what all the records agree in that were looked at.

    Those are all records of a small dataset, and else the first ones of some files.
    """
    profile, files = Profile(), [file for file in files if not file.defect]
    is_small = sum(file.stored.size * (4 if file.compression else 1) for file in files) <= _INFERRED_FROM_ALL_BYTES
    for file in files if is_small else files[:: -(-len(files) // _INFERRED_FROM_FILES)]:
        whole = (payload for _, _, payload in file.scan() if isinstance(payload, bytes))
        payloads = whole if is_small else file.first_payloads(_INFERRED_FROM_RECORDS, _INFERRED_FROM_BYTES)
        while some := list(islice(payloads, 4 * _INFERRED_FROM_RECORDS)):
            profile.observe(parse_table(some), lambda row: Location(""))
    features = {}
    for key, expected in spec_of([profile]).features.items():
        seen = profile.keys[key]
        features[key] = msgspec.structs.replace(
            expected,
            required=seen.presence.only == PRESENT,
            length=seen.lengths.only or None,
            min=None,
            max=None,
            bytes=expected.bytes and seen.sizes.only,
        )
    return Spec(features, "the first records")
