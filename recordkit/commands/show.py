"""Fetching records to look at: for `recordkit show`, and for the audit's page."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice

from recordkit import storage
from recordkit.containers.files import PEEK_BLOCK, RecordFile
from recordkit.core.errors import RecordkitError, UsageError
from recordkit.core.findings import Location
from recordkit.core.report import Report
from recordkit.core.sample import Defect, Sample
from recordkit.core.statistics import Statistics
from recordkit.jobs import spans
from recordkit.jobs.spans import SpanReader
from recordkit.parallel import Runner
from recordkit.reports import html, pictures
from recordkit.reports.pictures import ShownRecord
from recordkit.rules.policy import Policy
from recordkit.schemas.recognition import decode
from recordkit.schemas.schema import Decoded
from recordkit.sources import dataset
from recordkit.sources.inputs import Inputs, gather

SHEET_RECORDS = 24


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
        inputs = gather(paths, runner, dataset.ReadOptions(images=images and storage.as_path(images), masks=True))
    if wanted:
        shown_records = [_numbered(inputs, number) for number in wanted]
    else:
        shown_records = list(islice(_in_order(inputs), SHEET_RECORDS if output else 1))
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


def _to_show(
    inputs: Inputs, file: RecordFile, record: int | None, offset: int, payload: bytes | Defect
) -> ShownRecord | None:
    sample, features, schema = (
        decode(payload, inputs.schemas[file.path])
        if isinstance(payload, bytes)
        else Decoded(Sample(defects=(payload,)), None, inputs.schemas[file.path])
    )
    if sample is None:
        return None
    place = Location(file.path, record, offset, sample.name, sample.image_id)
    return ShownRecord(
        place,
        sample,
        features,
        inputs.class_names(file),
        payload if not schema.is_parsed and isinstance(payload, bytes) else None,
    )


def _samples(inputs: Inputs) -> Iterator[Sample]:
    return (sample for _, dataset in inputs.sources for samples in dataset.splits.values() for sample in samples)


def _in_order(inputs: Inputs, skip: int = 0) -> Iterator[ShownRecord]:
    for span in spans.plan(inputs, Policy(), whole_files=True):
        for record, offset, payload in SpanReader(span):
            if skip:
                skip -= 1
            elif shown_record := _to_show(inputs, span.file, record, offset, payload):
                yield shown_record
    for sample in islice(_samples(inputs), skip, None):
        yield ShownRecord(dataset.location(sample), dataset.load(sample))


def _numbered(inputs: Inputs, number: int) -> ShownRecord:
    """By key in an indexed .rec; else by position, counted on through the files."""
    planned = spans.plan(inputs, Policy(), whole_files=True)
    if len(planned) == 1 and planned[0].index is not None:
        file, (offsets, keys) = planned[0].file, planned[0].index
        for offset in offsets[keys == number][-1:].tolist():
            for _, _, payload in file.scan(file.window(PEEK_BLOCK), offset, offset + 1):
                as_range = ShownRecord(
                    Location(file.path, number, offset),
                    Sample(),
                    payload=payload if isinstance(payload, bytes) else None,
                )
                return _to_show(inputs, file, number, offset, payload) or as_range
    elif number >= 0 and (shown_record := next(_in_order(inputs, number), None)):
        return shown_record
    raise UsageError(f"there is no record {number} in {', '.join(inputs.paths)}")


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
        wanted = by_file.get(file.path, {}) if not file.defect else {}
        starts = [0] if file.compression and wanted else wanted
        for start in starts:
            stop = (max(wanted) if file.compression else start) + 1
            for offset, _, payload in file.scan(file.window(PEEK_BLOCK), start, stop):
                if offset in wanted and (
                    shown_record := _to_show(inputs, file, wanted[offset].record, offset, payload)
                ):
                    yield wanted[offset], shown_record
    for sample in _samples(inputs) if unplaced else ():
        if (place := dataset.location(sample)) in unplaced:
            yield place, ShownRecord(place, dataset.load(sample))
