"""One viewed dataset. The first screen is read at once, and the index and the audit follow in a thread."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from recordkit.classes.own import classes_of_inputs
from recordkit.core.errors import RecordkitError
from recordkit.core.findings import Finding, place_of
from recordkit.engine.index import IndexBuilder, build_index
from recordkit.engine.index_scan import scan_parts
from recordkit.parallel import Runner
from recordkit.reports.report import Report
from recordkit.sources.inputs import Inputs
from recordkit.sources.parts import ByteRange, Part, SampleList
from recordkit.viewer.listing import Listings
from recordkit.viewer.marking import MarkBook
from recordkit.viewer.records import Records
from recordkit.viewer.table import Table
from recordkit.viewer.tags import Tags

_FIRST_SAMPLES = 60
_FIRST_BYTES = 2 << 20
_SHARE_FOR_DRAFTS = 0.05  # Of the time that indexing takes.


class Progress(NamedTuple):
    doing: str
    done: int
    total: int


class WatchedRunner(Runner):
    """It tells how far it is, and another thread may close it."""

    progress = Progress("Starting", 0, 1)
    is_closed = False

    def map(self, function: Callable[[Any], Any], tasks: Sequence[Any], doing: str = "") -> Iterator[Any]:
        results = super().map(function, tasks, doing)
        for done in range(len(tasks)):
            self.progress = Progress(doing or self.progress.doing, done, len(tasks))
            if self.is_closed:
                raise RecordkitError("the viewer was closed")
            yield next(results)
        next(results, None)  # This ends a progress bar.

    def hide_progress(self) -> None:
        """From now on the page shows it, and not the terminal."""
        self._progress = False

    def close(self) -> None:
        self.is_closed = True
        super().close()


class Audited:
    """The audit's findings by row."""

    def __init__(self, table: Table, report: Report) -> None:
        self.report, self._lock = report, threading.Lock()
        self.tags = Tags(table, ((place_of(f), f.box, f.rule) for f in report.findings))
        # A finding about a copy names the earlier record too, which has none of its own.
        self.originals = Tags(table, ((f.other or place_of(f)._replace(file=""), None, "") for f in report.findings))

    def findings(self, positions: Sequence[int]) -> list[Finding]:
        with self._lock:  # They share a temporary file.
            return [self.report.findings[position] for position in positions]

    def copies(self, row: int) -> list[int]:
        """The rows that findings tie to this one, directly or through the record that they all repeat."""
        tags, originals = self.tags, self.originals
        firsts = originals.rows[np.isin(originals.positions, tags.positions[tags.of_row(row)])].tolist()
        repeats = np.isin(tags.positions, originals.positions[np.isin(originals.rows, [row, *firsts])])
        return sorted({*firsts, *tags.rows[repeats].tolist()} - {row})


class Session:
    def __init__(self, inputs: Inputs, marks: str, runner: WatchedRunner, audit: Callable[[], Report]) -> None:
        self.inputs, self.runner, self._audit = inputs, runner, audit
        self.book, self.records = MarkBook(marks, inputs), Records(inputs)
        self._parts = inputs.parts()
        first = [_beginning(part) for part in self._parts[:1]]
        self.table = Table(build_index(first, classes_of_inputs(inputs), Runner(jobs=1), with_details=True))
        self.stage, self.failure = "indexing", ""
        self.audited: Audited | None = None
        self._lock, self._made_of, self._version = threading.Lock(), tuple[object, ...](), 0

    def start(self) -> None:
        self.runner.hide_progress()
        threading.Thread(target=self._work, daemon=True).start()

    def current(self) -> tuple[int, Listings]:
        """The listings, and a number that changes whenever they may have."""
        with self._lock:
            made_of = audited, table, marked = self.audited, self.table, self.book.marked
            if list(map(id, made_of)) != list(map(id, self._made_of)):
                marks = Tags(table, ((one.place, one.box, one.mark.action) for one in marked.values()))
                self._listings = Listings(table, audited.tags if audited else Tags(table), marks)
                self._made_of, self._version = made_of, self._version + 1
            return self._version, self._listings

    def _work(self) -> None:
        try:
            self._index()
            self.stage = "auditing"
            self.audited = Audited(self.table, self._audit())
            self.stage = "done"
        except Exception as error:  # The page says it, and what is indexed can still be viewed.
            cause = str(error) if isinstance(error, RecordkitError) else f"{type(error).__name__}: {error}"
            self.stage, self.failure = "failed", f"{self.stage.capitalize()} stopped: {cause}"
        finally:
            self.runner.close()

    def _index(self) -> None:
        classes = classes_of_inputs(self.inputs)
        builder, due, rows = IndexBuilder(classes), time.monotonic() + 1, 0
        for part, columns in scan_parts(self._parts, classes, self.runner, with_details=True):
            builder.add(part, columns)
            if (rows := rows + len(columns.states)) > len(self.table) and (start := time.monotonic()) > due:
                self.table = Table(builder.index(is_draft=True))
                due = time.monotonic() + max(1, (time.monotonic() - start) / _SHARE_FOR_DRAFTS)
        self.table = Table(builder.index())


def _beginning(part: Part) -> Part:
    if isinstance(part, SampleList):
        return part.take(range(min(len(part.samples), _FIRST_SAMPLES)))
    return replace(part, stop=min(part.stop or _FIRST_BYTES, _FIRST_BYTES)) if isinstance(part, ByteRange) else part
