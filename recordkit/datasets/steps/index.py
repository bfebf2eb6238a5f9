"""The one pass over the episodes, which verifies each and keeps what makes a step readable by itself.

Small values are kept in the index. Of a frame, or of any other large value, it has the place and the CRC-32C.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from google_crc32c import value as crc32c
from numpy.typing import NDArray

from recordkit.containers import tfrecord
from recordkit.containers.cache import cached
from recordkit.containers.tfrecord import places
from recordkit.core.errors import BadRecordError, bad_record
from recordkit.core.sample import Defect
from recordkit.datasets.errors import UnusableError, parsed, values_checked
from recordkit.datasets.steps.table import Dense, Name, Table, pieces_of
from recordkit.datasets.tfds_split import ENDS_EARLY, TFDSSplit
from recordkit.typed.decode import decode_stored
from recordkit.typed.description import ITEM_SIZES, TypedFeature
from recordkit.typed.stored import Stored, filler, misaligned, numpy_dtype, stored_of

EPISODE = np.dtype([(name, "<i8") for name in ("run", "record", "offset", "steps", "is_bad")])
PLACE = np.dtype([("offset", "<i8"), *((name, "<u4") for name in ("size", "crc", "run", "episode", "step", "feature"))])
IN_RECORD = -1
"""The offset of a value that is not one stretch of bytes, so that its whole record has to be read."""

_VERSION = 1
MOST_KEPT_BYTES = 4096  # A sentence's embedding is kept, and a depth map is not.


def build_index(split: TFDSSplit, strict: bool) -> Table:
    """A column for each feature, by its number. It has a row for each step, or for each sound episode.

    The column "episodes" has a row for each record of the split, and "faults" the defect of each bad one.
    """
    features = list(split.description.features.values())
    layouts: dict[Name, Dense | None] = {
        "episodes": Dense(EPISODE),
        "faults": None,
        **dict(enumerate(map(_layout, features))),
    }

    def episodes() -> Iterator[dict[Name, Any]]:
        for episode, (run, record, offset, payload) in enumerate(_records(split, strict)):
            try:
                with values_checked():
                    steps, rows = _rows(features, payload, (offset + tfrecord.HEADER_SIZE, run, episode))
                yield rows | {"episodes": [(run, record, offset, steps, False)]}
            except UnusableError as unusable:
                if strict:
                    raise bad_episode(split, episode, (run, record, offset), unusable.defect) from None
                fault = unusable.defect.rule, unusable.defect.message
                yield {"episodes": [(run, record, offset, 0, True)], "faults": [fault]}

    purpose = f"steps {_VERSION} {strict} {split.signature}"
    return Table(cached(purpose, split.sources, lambda: pieces_of(layouts, episodes())), layouts)


def bad_episode(split: TFDSSplit, episode: int, facts: Any, defect: Defect) -> BadRecordError:
    """`facts` is the episode's row of the index."""
    run, record, offset = map(int, tuple(facts)[:3])
    named = Defect(defect.rule, f"episode {episode}, {defect.message}")
    return bad_record(named, split.runs[run].file.path, record, offset)


def is_in_steps(feature: TypedFeature) -> bool:
    return bool(feature.levels) and feature.levels[0].key == "steps"


def is_one_element(feature: TypedFeature) -> bool:
    """Whether a row of its column is one element, and no sequence."""
    return len(feature.levels) == is_in_steps(feature)


def _layout(feature: TypedFeature) -> Dense | None:
    shape = tuple(size or 0 for size in feature.shape)
    size = math.prod(shape) * ITEM_SIZES[feature.dtype]
    if not size or not is_one_element(feature) or feature.dtype == "string":
        return Dense(PLACE) if feature.is_encoded else None
    is_large = size > MOST_KEPT_BYTES or feature.encoding == "image"
    return Dense(PLACE) if is_large else Dense(numpy_dtype(feature.dtype), shape)


def _records(split: TFDSSplit, strict: bool) -> Iterator[tuple[int, int, int, bytes | Defect]]:
    """The run, the number in its shard, the offset and the payload of each record of the split."""
    for number, run in enumerate(split.runs):
        count, is_whole = 0, True
        for count, (offset, _, payload) in enumerate(run.sniffed(strict).scan(), 1):
            is_whole = is_whole and isinstance(payload, bytes)
            if count - 1 in run.records:
                yield number, count - 1, offset, payload
            elif count > run.records.stop and is_whole and run.records.stop < run.listed:
                break  # After damage, only the count at the end can show that the records have their right numbers.
        else:
            run.require_count(count, strict)
            yield from ((number, record, run.file.stored.size, ENDS_EARLY) for record in run.records if record >= count)


def _rows(features: list[TypedFeature], payload: Any, origin: tuple[int, int, int]) -> tuple[int, dict[Name, Any]]:
    """An episode's number of steps, and its rows of each column. `origin` is the payload's offset, run and episode."""
    record = parsed(payload)
    found = [(feature, stored_of(feature, record)) for feature in features]
    for error in misaligned(found):
        raise error
    steps = max(stored.lengths[0][0] for feature, stored in found if is_in_steps(feature))
    try:
        lists = places.lists_of(payload)
    except ValueError:
        lists = {}
    rows: dict[Name, Any] = {}
    for number, (feature, stored) in enumerate(found):
        count = steps if is_in_steps(feature) else 1
        if _layout(feature) == Dense(PLACE):
            rows[number] = _places(payload, _spans(feature, stored, payload, lists), count, origin, number)
        elif feature.optional and not len(stored.values):
            rows[number] = [filler(feature)[()]] * count
        else:
            values = decode_stored(feature, stored)
            rows[number] = values if is_in_steps(feature) else [values]
    return steps, rows


def _spans(feature: TypedFeature, stored: Stored, payload: bytes, lists: dict[str, places.Span]) -> list[places.Span]:
    """Where each row's bytes lie in the payload, if that can be told."""
    if is_one_element(feature) and not feature.stores_shape and len(stored.values) and feature.key in lists:
        with contextlib.suppress(ValueError):
            if feature.is_encoded:
                return places.string_spans(payload, lists[feature.key])
            return places.number_spans(payload, lists[feature.key], feature.kind, stored.values[0].size)
    return []


def _places(
    payload: bytes, spans: list[places.Span], count: int, origin: tuple[int, int, int], feature: int
) -> NDArray[Any]:
    base, run, episode = origin
    if len(spans) == count:
        located = [(base + start, end - start, crc32c(payload[start:end])) for start, end in spans]
    else:
        located = [(IN_RECORD, 0, 0)] * count
    return np.array([(*place, run, episode, step, feature) for step, place in enumerate(located)], PLACE)
