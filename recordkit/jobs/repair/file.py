"""Repair's task: write one file anew."""

from __future__ import annotations

import contextlib
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from recordkit import storage
from recordkit.core.findings import Location
from recordkit.core.sample import Defect, Sample
from recordkit.formats import example, manifest, pack, recordio, tfrecord
from recordkit.formats.index import write_pairs
from recordkit.formats.pack_writer import PackWriter
from recordkit.jobs.losses import Outcome, refusal
from recordkit.jobs.spans import Span, SpanReader
from recordkit.rules.fixes import Fixes, as_pixels, shift_labels
from recordkit.schemas.edit import edit_features, edit_packed
from recordkit.schemas.records import decode


@dataclass(frozen=True)
class RepairTask:
    span: Span
    target: str | None
    """None for a dry run."""
    fixes: Fixes
    label_shift: int
    normalize_boxes: bool
    unwanted: dict[int, Defect]
    """By offset: records that only the whole dataset shows to be at fault."""


@dataclass
class Repaired:
    outcome: Outcome = field(default_factory=Outcome)
    edited: int = 0
    highest_label: int = -1
    shard: manifest.Shard | None = None


def repair_file(task: RepairTask) -> Repaired:
    result = Repaired()
    with storage.open_output(task.target) if task.target else contextlib.nullcontext(len) as write:
        if task.span.file.is_recordio:
            packer = PackWriter(write)
            _write_pack(task, result, packer)
            if task.target:
                write_pairs(f"{task.target}.idx", packer.keys, packer.offsets, "\t")
        else:
            writer = tfrecord.Writer(write, task.span.file.compression)
            for _, payload, _ in _mended(task, result):
                writer.write(payload)
            writer.finish()
            name = storage.name(task.span.file.path)
            result.shard = manifest.Shard(name, writer.records, writer.size, tfrecord.digest(writer.crcs))
    return result


def _mended(task: RepairTask, result: Repaired) -> Iterator[tuple[int, bytes, Sample | None]]:
    """The offset, new payload and sample of each record that stays. InsightFace's range records have no sample."""
    span, outcome = task.span, result.outcome
    for record, offset, payload in SpanReader(span):
        place = Location(span.file.path, record, offset)
        if isinstance(payload, Defect):
            outcome.refuse(place, [refusal(payload)])
            continue
        original, features, schema = decode(payload, span.schema)
        if original is None:
            yield offset, payload, None
            continue
        place = place._replace(image=original.name, image_id=original.image_id)
        if offset in task.unwanted:
            outcome.refuse(place, [refusal(task.unwanted[offset])])
            continue
        sample = shift_labels(original, task.label_shift) if task.label_shift else original
        sample = as_pixels(sample) if task.normalize_boxes else sample
        fixed, defects, kept, *_ = outcome.process(place, sample, span.policy, task.fixes)
        if fixed is None:
            continue
        is_shifted = task.label_shift and (sample.label is not None or sample.objects)
        if is_shifted or sample.in_pixels or any(defect.action for defect in defects):
            result.edited += 1
            if features is None:
                payload = edit_packed(payload, original, fixed)
            else:
                payload = example.serialize(edit_features(features, schema, original, fixed, kept))
        result.highest_label = max(result.highest_label, -1 if fixed.label is None else fixed.label)
        yield offset, payload, fixed


def _write_pack(task: RepairTask, result: Repaired, packer: PackWriter) -> None:
    keys = _keys(task.span)
    header_offset = next((offset for offset, key in keys.items() if key == 0), None)
    header = None if header_offset is None else recordio.read_record(task.span.file.window(), header_offset)[1]
    first = recordio.unpack(header) if isinstance(header, bytes) else None
    is_insightface = first is not None and first.is_range
    ranges, labels, is_renumbered = [], array("d"), False
    for offset, payload, sample in _mended(task, result):
        if sample is None:
            ranges.append((keys[offset], offset, payload))
        elif is_insightface:  # Its loaders take every key from 1 to the header's, so no gap may stay.
            labels.append(sample.label or 0)
            is_renumbered |= keys[offset] != len(labels)
            packer.write(
                len(labels), payload if keys[offset] == len(labels) else recordio.with_id(payload, len(labels))
            )
        else:
            packer.write(keys[offset], payload)
    if not is_insightface:
        for key, offset, _ in ranges:
            place = Location(task.span.file.path, key, offset)
            result.outcome.refuse(
                place, [Defect("image-missing", "the record has two labels and no image", action="refused")]
            )
    elif is_renumbered or result.outcome.written < result.outcome.records or task.unwanted:
        packer.write_ranges(labels)
    else:
        for key, _, payload in ranges:
            packer.write(key, payload)


def _keys(span: Span) -> dict[int, int]:
    """By offset: the index's keys if it has one for each sound record, else those of a scan."""
    keys, offsets = pack.scan_index(span.file, strict=False)
    if span.index is not None:
        listed_offsets, listed_keys = span.index
        if np.isin(offsets, listed_offsets).all() and not len(pack.repeated(listed_keys)):
            keys = listed_keys[np.searchsorted(listed_offsets, offsets)]
    return dict(zip(offsets.tolist(), keys.tolist(), strict=True))
