"""Fetching records to look at: in order, by number, by place, or at random."""

from __future__ import annotations

import functools
import heapq
import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice

from recordkit.containers import recordio
from recordkit.core.errors import UsageError
from recordkit.core.sample import Location, Sample
from recordkit.core.text import valid_unicode
from recordkit.engine.reader import Reader
from recordkit.reports.shown import ShownRecord
from recordkit.rules.catalog import as_reported
from recordkit.schemas.batch import Batch, Origin, Record
from recordkit.sources.dataset import location
from recordkit.sources.inputs import Inputs
from recordkit.sources.parts import ByteRange, Part, SampleList

Deferred = Callable[[], ShownRecord]
"""Most records are passed over, so one is decoded, and its image file opened, only when this is called."""

Test = Callable[[ShownRecord], bool]


def is_an_example(shown: ShownRecord) -> bool:
    """InsightFace's header and identities are shown only if they are asked for."""
    packed = recordio.unpack(shown.payload or b"") if shown.origin.format == "recordio" else None
    return not (packed and packed.is_range)


def in_order(inputs: Inputs, test: Test | None = None) -> Iterator[Deferred]:
    """Every record that passes the test, damaged ones too."""
    for part in inputs.byte_ranges(whole_files=True):
        yield from (fetch for fetch in _records_of(part, inputs) if test is None or test(fetch()))
    for origin, sample in _samples(inputs):
        fetch = functools.partial(_first_of, SampleList(origin, [sample]), inputs)
        if test is None or test(fetch() if sample.class_mask_file else _without_image(origin, sample, inputs)):
            yield fetch


def numbered(inputs: Inputs, number: int) -> ShownRecord:
    """The record with this key in an indexed .rec, or else the one at this position, counted through all files."""
    files = inputs.byte_ranges(whole_files=True)
    if len(files) == 1 and files[0].index is not None:
        offsets, keys = files[0].index
        parts = (_just(files[0], offset) for offset in offsets[keys == number][-1:].tolist())
        found: Iterator[Deferred] = (fetch for part in parts for fetch in _records_of(part, inputs))
    else:
        found = islice(in_order(inputs), number, None) if 0 <= number < 1 << 62 else iter(())
    if (fetch := next(found, None)) is None:
        raise UsageError(f"there is no record {number} in {', '.join(inputs.paths)}")
    return fetch()


def at_random(inputs: Inputs, count: int, seed: int | None, test: Test | None = None) -> list[ShownRecord]:
    """Each example that passes the test is equally likely. Packs with an index need not be read through."""
    generator, files = random.Random(seed), inputs.byte_ranges(whole_files=True)
    candidates: Iterable[Deferred] = in_order(inputs, test)
    if test is None and not inputs.datasets and all(file.index is not None for file in files):
        offsets = ((file, offset) for file in files if file.index for offset in file.index[0])
        candidates = (functools.partial(_listed_at, file, int(offset), inputs) for file, offset in offsets)
    # Some of a pack's records may turn out to be no examples, so there are some to spare.
    spare = 4 * count + 16 if any(file.file.is_recordio for file in files) else 0
    drawn = heapq.nsmallest(count + spare, candidates, key=lambda _: generator.random())
    return list(islice(filter(is_an_example, (fetch() for fetch in drawn)), count))


def at_places(inputs: Inputs, places: Iterable[Location]) -> Iterator[tuple[Location, ShownRecord]]:
    """The records at those of the places that are records, reading each compressed file only once."""
    files = {valid_unicode(file.path): file for file in inputs.files if not file.defect}
    by_file: dict[str, dict[int, list[Location]]] = defaultdict(lambda: defaultdict(list))
    in_sources: dict[Location, list[Location]] = defaultdict(list)
    for place in places:
        if place.offset is not None and valid_unicode(place.file) in files:
            by_file[valid_unicode(place.file)][place.offset].append(place)
        else:
            in_sources[as_reported(place)].append(place)
    for path, wanted in by_file.items():
        whole = ByteRange(inputs.origin(files[path]), files[path], 0, max(wanted) + 1)
        for part in [whole] if whole.file.compression else [_just(whole, offset) for offset in wanted]:
            for offset, fetch in _records_with_offsets(part, inputs):
                yield from ((place, fetch()._replace(place=place)) for place in wanted.get(offset, ()))
    if in_sources:
        for origin, sample in _samples(inputs):
            for place in in_sources.pop(as_reported(location(sample)), ()):
                yield place, _first_of(SampleList(origin, [sample]), inputs)


def _samples(inputs: Inputs) -> Iterator[tuple[Origin, Sample]]:
    for dataset in inputs.datasets:
        for split, samples in dataset.splits.items():
            origin = dataset.origin(split)
            yield from ((origin, sample) for sample in samples)


def _without_image(origin: Origin, sample: Sample, inputs: Inputs) -> ShownRecord:
    return ShownRecord(location(sample), sample, origin, class_names=inputs.names_of(origin))


def _just(file: ByteRange, offset: int) -> ByteRange:
    return replace(file, start=offset, stop=offset + 1)


def _listed_at(file: ByteRange, offset: int, inputs: Inputs) -> ShownRecord:
    for fetch in _records_of(_just(file, offset), inputs):
        return fetch()
    raise UsageError(f"the index of {file.file.path} points past its end; `recordkit index --overwrite` rebuilds it")


def _first_of(part: SampleList, inputs: Inputs) -> ShownRecord:
    return next(_records_of(part, inputs))()


def _records_of(part: Part, inputs: Inputs) -> Iterator[Deferred]:
    return (fetch for _, fetch in _records_with_offsets(part, inputs))


def _records_with_offsets(part: Part, inputs: Inputs) -> Iterator[tuple[int, Deferred]]:
    for batch in Reader(part):
        offsets = [*batch.offsets, *(damage.place.offset or 0 for damage in batch.damage)]
        decoded = _DecodedOnce(batch, inputs)
        for position, offset in enumerate(sorted(offsets) if batch.origin.file else [0] * len(batch)):
            yield offset, functools.partial(decoded.record, position)


class _DecodedOnce:
    def __init__(self, batch: Batch, inputs: Inputs) -> None:
        self._batch, self._inputs = batch, inputs

    def record(self, position: int) -> ShownRecord:
        return self._records[position]

    @functools.cached_property
    def _records(self) -> list[ShownRecord]:
        batch, origin = self._batch, self._batch.origin
        names = self._inputs.names_of(origin)

        def shown(record: Record) -> ShownRecord:
            is_no_sample = record.features is None and record.sample == Sample(defects=record.sample.defects)
            payload = record.payload if is_no_sample else None
            return ShownRecord(record.place, record.sample, origin, record.features, names, payload)

        damaged = (ShownRecord(d.place, Sample(defects=(d.defect,)), origin, is_damaged=True) for d in batch.damage)
        records = [*map(shown, batch.records), *map(shown, batch.bookkeeping), *damaged]
        return sorted(records, key=lambda record: record.place.offset or 0)
