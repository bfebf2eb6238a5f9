"""The unit of work on record files: a byte range, read so that the ranges add up to one scan of the file."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from recordkit import storage
from recordkit.containers.cache import Int64s
from recordkit.containers.files import RecordFile
from recordkit.containers.index_text import BadIndexError
from recordkit.containers.recordio.index import index_file, read_index
from recordkit.core.numbers import position_of
from recordkit.core.sample import Defect
from recordkit.parallel import Runner
from recordkit.rules.policy import Policy
from recordkit.schemas.schema import Schema
from recordkit.sources.inputs import Inputs

Result = TypeVar("Result")

SMALLEST_SPAN = 4 << 20
_LARGEST_SPAN = 64 << 20
_LARGEST_REMOTE_SPAN = 256 << 20
_SPANS_WANTED = 32


@dataclass(frozen=True)
class Span:
    """The records of a file that start from `start` up to `stop`."""

    file: RecordFile
    schema: Schema
    policy: Policy
    start: int = 0
    stop: int | None = None
    is_aligned: bool = True
    """Whether a record is known to start at `start`."""
    stands_alone: bool = False
    """Whether it is a sample, and does not go on from the span before."""
    index: tuple[Int64s, Int64s] | None = None
    """The offsets and keys that a .rec's index has in this range."""

    def key_at(self, offset: int) -> int | None:
        line = None if self.index is None else position_of(offset, self.index[0])
        return None if self.index is None or line is None else int(self.index[1][line])


class SpanReader:
    """Yields each record's number, offset, and payload or damage. The number is its key, or counts from 0."""

    def __init__(self, span: Span) -> None:
        self.span = span
        self._window = span.file.window()
        start = span.start if span.is_aligned else span.file.find_start(self._window, span.start)
        self.start = self.end = span.file.stored.size if start is None else start
        self.count = 0
        self.crcs = bytearray()

    def __iter__(self) -> Iterator[tuple[int | None, int, bytes | Defect]]:
        for offset, end, payload in self.span.file.scan(self._window, self.start, self.span.stop, self.crcs):
            self.end = end
            yield self.count if self.span.index is None else self.span.key_at(offset), offset, payload
            self.count += 1


class Done(NamedTuple):
    span: Span
    end: int
    first_record: int
    """What to add to the record numbers in the result."""
    crcs: bytearray
    is_damaged: bool


@dataclass
class _Ended(Generic[Result]):
    start: int
    end: int
    count: int
    crcs: bytearray
    result: Result


def plan(inputs: Inputs, policy: Policy, whole_files: bool = False) -> list[Span]:
    """Ranges that depend on the files alone, and not on the number of workers."""
    files = [file for file in inputs.files if not file.defect]
    total = sum(file.stored.size for file in files)
    spans = []
    for file in files:
        largest = _LARGEST_REMOTE_SPAN if storage.is_remote(file.path) else _LARGEST_SPAN
        step = min(max(total // _SPANS_WANTED, SMALLEST_SPAN), largest)
        count = 1 if file.compression or whole_files else max(1, round(file.stored.size / step))
        starts = [file.stored.size * number // count for number in range(count)]
        index, own_policy = _index_by_offset(file), _policy_for(file, inputs, policy)
        for start, stop in zip(starts, [*starts[1:], None], strict=True):
            span = Span(file, inputs.schemas[file.path], own_policy, start, stop, is_aligned=start == 0)
            if index is not None:
                low, high = np.searchsorted(index[0], [start, stop or file.stored.size])
                span = replace(span, index=(index[0][low:high], index[1][low:high]))
            spans.append(span)
    return spans


def map_spans(
    runner: Runner, function: Callable[[SpanReader], Result], spans: Sequence[Span], doing: str
) -> Iterator[tuple[Done, Result]]:
    """Run `function` on each span. It must read its span to the end."""
    task = functools.partial(_run, function)
    end = first_record = 0
    for span, ended in zip(spans, runner.map(task, spans, doing), strict=True):
        if span.start == 0:
            first_record = 0
        elif not (span.is_aligned or span.stands_alone) and ended.start != end:
            # The task guessed its first record wrongly: there is damage at the border, or a record inside a payload.
            ended = task(replace(span, start=end, is_aligned=True))
        is_damaged = not span.file.is_recordio and len(ended.crcs) < 4 * ended.count
        yield (
            Done(replace(span, start=ended.start, is_aligned=True), ended.end, first_record, ended.crcs, is_damaged),
            ended.result,
        )
        end = ended.end
        first_record += ended.count if span.index is None else 0


def _run(function: Callable[[SpanReader], Result], span: Span) -> _Ended[Result]:
    reader = SpanReader(span)
    result = function(reader)
    return _Ended(reader.start, reader.end, reader.count, reader.crcs, result)


def _policy_for(file: RecordFile, inputs: Inputs, policy: Policy) -> Policy:
    return replace(
        policy,
        first_label=inputs.schemas[file.path].first_label,
        label_map=policy.label_map or inputs.label_map(file),
        for_tensorflow=not file.is_recordio,
    )


def _index_by_offset(file: RecordFile) -> tuple[Int64s, Int64s] | None:
    index = index_file(file) if file.is_recordio else None
    if index is None:
        return None
    try:
        lines = read_index(file, index)
    except BadIndexError:
        return None  # The index rules report it.
    offsets, keys = lines["offsets"], lines["keys"]
    if (offsets[1:] >= offsets[:-1]).all():
        return offsets, keys
    order = np.argsort(offsets, kind="stable")
    return offsets[order], keys[order]
