"""Fetching records to look at: in order, by address, by place, or at random."""

from __future__ import annotations

import functools
import heapq
import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import islice

import numpy as np

from recordkit.containers import recordio
from recordkit.core.address import Address
from recordkit.core.errors import UsageError
from recordkit.core.sample import Location, Sample
from recordkit.core.text import valid_unicode, whole_number
from recordkit.engine.reader import Reader
from recordkit.engine.same_file import endings, same_file_among
from recordkit.reports.shown import ShownRecord
from recordkit.rules.catalog import as_reported
from recordkit.schemas.batch import Origin, Record
from recordkit.sources.dataset import location
from recordkit.sources.inputs import Inputs
from recordkit.sources.parts import FileRows, Listed, Part, SampleList, fetched, rows_of_file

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
        yield from (fetch for fetch in records_of(part, inputs) if test is None or test(fetch()))
    for whole in inputs.sample_lists():
        names = inputs.names_of(whole.origin)
        for row, sample in enumerate(whole.samples):
            fetch = functools.partial(_row_of, whole, row, inputs)
            bare = ShownRecord(location(sample), sample, whole.origin, class_names=names)
            if test is None or test(fetch() if sample.class_mask_file else bare):
                yield fetch


def addressed(inputs: Inputs, text: str) -> ShownRecord:
    """The record with this address. A bare number is a key of a lone pack, or else counts through all the inputs."""
    address, number = Address.parse(text), whole_number(text)
    files = inputs.readable_files
    if number is not None and len(files) == 1 and not inputs.datasets:
        address = Address(files[0].path, number)
    path = same_file_among(inputs.schemas)(address.path) if address.record is not None else None
    found: Iterable[tuple[Listed, int]]
    if file := next((file for file in files if file.path == path), None):
        rows = rows_of_file(inputs.origin(file), file)
        found = [(rows, row) for row in np.flatnonzero(rows.numbers == address.record)[-1:].tolist()]
    elif number is not None:
        found = islice(_rows(inputs), number, None)
    else:
        spellings = {text, text.rpartition(":")[0] if address.box is not None else text}
        heads = ((whole, row, sample) for whole in inputs.sample_lists() for row, sample in enumerate(whole.samples))
        found = ((whole, row) for whole, row, sample in heads if spellings.intersection(_spellings_of(sample)))
    for part, row in found:
        return _row_of(part, row, inputs)
    raise UsageError(f"there is no record {text} in {', '.join(inputs.paths)}")


def at_random(inputs: Inputs, count: int, seed: int | None, test: Test | None = None) -> list[ShownRecord]:
    """Each example that passes the test is equally likely."""
    generator, candidates = random.Random(seed), in_order(inputs, test)
    if test is None and not any(file.compression for file in inputs.files):
        candidates = (functools.partial(_row_of, part, row, inputs) for part, row in _rows(inputs))
    # Some of a pack's records may turn out to be no examples, so there are some to spare.
    spare = 4 * count + 16 if any(file.is_recordio for file in inputs.files) else 0
    drawn = heapq.nsmallest(count + spare, candidates, key=lambda _: generator.random())
    return list(islice(filter(is_an_example, (fetch() for fetch in drawn)), count))


def at_places(inputs: Inputs, places: Iterable[Location]) -> Iterator[tuple[Location, ShownRecord]]:
    """The records at those of the places that are records, reading each compressed file only once."""
    wanted: dict[tuple[str, object], list[Location]] = defaultdict(list)
    for place in places:
        reported = as_reported(place)
        wanted[reported.file, reported if place.offset is None else place.offset].append(place)
    for part in inputs.byte_ranges(whole_files=True):
        path = valid_unicode(part.file.path)
        offsets = sorted(at for own, at in wanted if own == path and isinstance(at, int))
        for fetch in records_of(fetched(part, offsets), inputs):
            yield from ((place, fetch()._replace(place=place)) for place in wanted[path, fetch().place.offset])
    for whole in inputs.sample_lists():
        for row, own in enumerate(map(as_reported, map(location, whole.samples))):
            yield from ((place, _row_of(whole, row, inputs)) for place in wanted.pop((own.file, own), ()))


def _spellings_of(sample: Sample) -> list[str]:
    """Captions leave out the folders that all their addresses share."""
    return endings(as_reported(location(sample)).address or "")


def _rows(inputs: Inputs) -> Iterator[tuple[Listed, int]]:
    for file in inputs.readable_files:
        rows = rows_of_file(inputs.origin(file), file)
        yield from ((rows, row) for row in range(len(rows.offsets)))
    for whole in inputs.sample_lists():
        yield from ((whole, row) for row in range(len(whole.samples)))


def _row_of(part: SampleList | FileRows, row: int, inputs: Inputs) -> ShownRecord:
    for fetch in records_of(part.take([row]), inputs):
        return fetch()
    raise UsageError(f"the index of {part.origin.path} points past its end; `recordkit index --overwrite` rebuilds it")


def records_of(part: Part, inputs: Inputs) -> Iterator[Deferred]:
    for batch in Reader(part):
        count = len(batch.offsets) + len(batch.damage) if batch.origin.file else len(batch)
        records, names = functools.cache(batch.in_file_order), inputs.names_of(batch.origin)
        yield from (functools.partial(_shown, records, row, batch.origin, names) for row in range(count))


def _shown(records: Callable[[], list[Record]], row: int, origin: Origin, names: dict[int, str]) -> ShownRecord:
    record = records()[row]
    is_no_sample = record.features is None and record.sample == Sample(defects=record.sample.defects)
    shown = ShownRecord(record.place, record.sample, origin, record.features, names)
    if origin.file and record.payload is None:
        return shown._replace(is_damaged=True)
    return shown._replace(payload=record.payload) if is_no_sample else shown
