"""Repair's task: write one file anew."""

from __future__ import annotations

import contextlib
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from recordkit import storage
from recordkit.containers import recordio, tfrecord
from recordkit.containers.files import PEEK_BLOCK
from recordkit.containers.index_text import write_pairs
from recordkit.containers.recordio.index import scan_keys
from recordkit.containers.recordio.insightface import is_header
from recordkit.containers.recordio.writer import PackWriter
from recordkit.core.findings import Location
from recordkit.core.numbers import repeated
from recordkit.core.sample import Defect, Sample
from recordkit.jobs.losses import Outcome, refusal
from recordkit.jobs.spans import Span, SpanReader
from recordkit.layout import manifest
from recordkit.rules.fixes import Fixes, as_pixels, shift_labels
from recordkit.rules.packs import NO_IMAGE
from recordkit.schemas.recognition import decode
from recordkit.schemas.schema import Change, Decoded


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
    has_bad_ranges: bool


@dataclass
class Repaired:
    outcome: Outcome = field(default_factory=Outcome)
    edited: int = 0
    highest_label: int = -1
    shard: manifest.Shard | None = None


def repair_file(task: RepairTask) -> Repaired:
    result = Repaired()
    with (
        storage.open_output(task.target, task.span.file.stored.size)
        if task.target
        else contextlib.nullcontext(len) as write
    ):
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
        original, features, schema = (
            decode(payload, span.schema)
            if isinstance(payload, bytes)
            else Decoded(Sample(defects=(payload,)), None, span.schema)
        )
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
        is_shifted = task.label_shift and (
            sample.label is not None or sample.objects or sample.vector != original.vector
        )
        if is_shifted or sample.in_pixels or any(defect.action for defect in defects):
            result.edited += 1
            payload = schema.edit(payload, features, Change(original, fixed, kept, sample.in_pixels))
        result.highest_label = max(result.highest_label, -1 if fixed.label is None else fixed.label)
        yield offset, payload, fixed


def _write_pack(task: RepairTask, result: Repaired, packer: PackWriter) -> None:
    keyed = _with_sound_keys(task.span)
    is_insightface = _has_header(keyed)
    ranges, labels, is_renumbered = [], array("d"), False
    for offset, payload, sample in _mended(task, result):
        key = keyed.key_at(offset) or 0
        if sample is None:
            ranges.append((key, offset, payload))
        elif is_insightface:  # Its loaders take every key from 1 to the header's, so no gap may stay.
            labels.append(sample.vector[0] if sample.vector else 0)
            is_renumbered |= key != len(labels)
            packer.write(len(labels), payload if key == len(labels) else recordio.with_id(payload, len(labels)))
        else:
            packer.write(key, payload)
    if not is_insightface:
        for key, offset, _ in ranges:
            result.outcome.refuse(Location(task.span.file.path, key, offset), [refusal(NO_IMAGE)])
    elif is_renumbered or result.outcome.written < result.outcome.records or task.has_bad_ranges:
        packer.write_ranges(labels)
    else:
        for key, _, payload in ranges:
            packer.write(key, payload)


def _with_sound_keys(span: Span) -> Span:
    """The index serves if it has one key for each sound record; else a scan's keys do."""
    scan = scan_keys(span.file)
    if span.index is not None and np.isin(scan.offsets, span.index[0]).all() and not len(repeated(span.index[1])):
        return span
    return replace(span, index=(scan.offsets, scan.keys))


def _has_header(span: Span) -> bool:
    for offset in span.index[0][span.index[1] == 0].tolist() if span.index else ():
        packed = recordio.read_packed(span.file.window(PEEK_BLOCK), offset)
        return not isinstance(packed, Defect) and packed.is_range and is_header(packed.labels)
    return False
