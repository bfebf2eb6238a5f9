"""Fetching records to look at: for `recordkit show`, and for the audit's page."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from recordkit import storage
from recordkit.containers import recordio
from recordkit.core.errors import RecordkitError, UsageError
from recordkit.core.report import Report
from recordkit.core.sample import Location, Sample
from recordkit.core.text import valid_unicode
from recordkit.engine.reader import Reader
from recordkit.options.option import Option
from recordkit.parallel import Runner
from recordkit.reports import html, pictures
from recordkit.reports.pictures import ShownRecord
from recordkit.rules.statistics import Statistics
from recordkit.schemas.batch import Origin, Record
from recordkit.sources.dataset import ReadOptions, location
from recordkit.sources.inputs import Inputs, gather
from recordkit.sources.parts import ByteRange, Part, SampleList

SHEET_RECORDS = 24

RECORD: Option[Any] = Option("record", int, (), "Its number, or key in a .rec; may be repeated.", "N", is_repeated=True)
SHEET: Option[str | None] = Option("output", str, None, "Draw a contact sheet.", "SHEET.png", ("--output", "-o"))


def show(
    paths: storage.Paths, records: Iterable[int], output: str | None, images: str | None, overwrite: bool
) -> list[ShownRecord]:
    """The records of these numbers, or the first ones; drawn on a contact sheet if there is an `output`."""
    wanted = list(records)
    if output and storage.suffix(output) not in (".png", ".jpg", ".jpeg"):
        raise UsageError(f"the sheet must be named .png or .jpg, not {output}")
    if output and not overwrite and storage.is_file(output):
        raise UsageError(f"{output} exists; use --overwrite to replace it")
    with Runner(jobs=1) as runner:
        inputs = gather(paths, runner, ReadOptions(images=images and storage.as_path(images), masks=True))
    if wanted:
        shown_records = [_numbered(inputs, number) for number in wanted]
    else:
        shown_records = list(islice(filter(_is_an_example, _in_order(inputs)), SHEET_RECORDS if output else 1))
    if not shown_records:
        causes = [f"{place.file}: {defect.message}" for place, defect in inputs.defects]
        raise RecordkitError(causes[0] if causes else "there is no record to show")
    if output:
        storage.make_folder(storage.parent(output))
        storage.write_bytes(output, pictures.contact_sheet(shown_records, as_png=storage.suffix(output) == ".png"))
    return shown_records


def write_page(path: str, report: Report, inputs: Inputs, statistics: Statistics) -> None:
    names = {label: name for file in inputs.files for label, name in inputs.class_names(file).items()}
    page = html.render(report, inputs.paths, statistics, names, lambda places: _at(inputs, places))
    storage.make_folder(storage.parent(path))
    storage.write_bytes(path, page.encode(errors="replace"))


def _is_an_example(shown: ShownRecord) -> bool:
    """InsightFace's header and identities are shown only if they are asked for."""
    packed = recordio.unpack(shown.payload or b"")
    return not (packed and packed.is_range)


def _shown(part: Part, inputs: Inputs, skip: int = 0) -> Generator[ShownRecord, None, int]:
    """The records of a part after the first `skip`, damaged ones too. Returns how many are still to be skipped."""
    names = inputs.class_names(part.file) if isinstance(part, ByteRange) else {}
    for batch in Reader(part):
        count = len(batch.payloads) + len(batch.damage) if batch.origin.file else len(batch)
        if skip >= count:
            skip -= count
            continue
        damaged = (Record(damage.place, Sample(defects=(damage.defect,))) for damage in batch.damage)
        records = sorted([*batch.records, *batch.bookkeeping, *damaged], key=lambda record: record.place.offset or 0)
        for record in records[skip:]:
            is_no_sample = record.features is None and record.sample == Sample()
            yield ShownRecord(
                record.place, record.sample, record.features, names, record.payload if is_no_sample else None
            )
        skip = 0
    return skip


def _in_order(inputs: Inputs, skip: int = 0) -> Iterator[ShownRecord]:
    for part in inputs.byte_ranges(whole_files=True):
        skip = yield from _shown(part, inputs, skip)
    for origin, sample in islice(_samples(inputs), skip, None):
        yield from _shown(SampleList(origin, [sample]), inputs)


def _samples(inputs: Inputs) -> Iterator[tuple[Origin, Sample]]:
    for dataset in inputs.datasets:
        for split, samples in dataset.splits.items():
            yield from zip(itertools.repeat(dataset.origin(split)), samples)


def _numbered(inputs: Inputs, number: int) -> ShownRecord:
    """By key in an indexed .rec; else by position, counted on through the files."""
    files = inputs.byte_ranges(whole_files=True)
    if len(files) == 1 and files[0].index is not None:
        offsets, keys = files[0].index
        places = (replace(files[0], start=offset, stop=offset + 1) for offset in offsets[keys == number][-1:].tolist())
        found: Iterator[ShownRecord] = (shown for part in places for shown in _shown(part, inputs))
    else:
        found = _in_order(inputs, number) if number >= 0 else iter(())
    if (shown := next(found, None)) is None:
        raise UsageError(f"there is no record {number} in {', '.join(inputs.paths)}")
    return shown


def _at(inputs: Inputs, places: Iterable[Location]) -> Iterator[tuple[Location, ShownRecord]]:
    """The records at these places, reading each compressed file only once."""
    by_file: dict[str, dict[int, Location]] = defaultdict(dict)
    unplaced = set()
    for place in places:
        if place.offset is None:
            unplaced.add(place)
        else:
            by_file[place.file][place.offset] = place
    for file in inputs.files:
        if not (wanted := by_file.get(file.path) or by_file.get(valid_unicode(file.path))) or file.defect:
            continue
        origin = inputs.origin(file)
        for start in [0] if file.compression else wanted:
            stop = (max(wanted) if file.compression else start) + 1
            for shown in _shown(ByteRange(origin, file, start, stop), inputs):
                if (offset := shown.place.offset or 0) in wanted:
                    yield wanted[offset], shown._replace(place=wanted[offset])
    for origin, sample in _samples(inputs) if unplaced else ():
        if (place := location(sample)) in unplaced:
            yield from ((place, shown) for shown in _shown(SampleList(origin, [sample]), inputs))
