"""One viewed dataset. The first screen is read at once, and the index and the audit follow in a thread."""

from __future__ import annotations

import contextlib
import ctypes
import itertools
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from recordkit.classes.own import classes_of_inputs
from recordkit.commands.audit import Audit
from recordkit.containers.index_text import BadIndexError, read_pairs
from recordkit.containers.recordio.index import index_file
from recordkit.core.errors import RecordkitError
from recordkit.core.findings import Finding, place_of
from recordkit.engine.index import Index, IndexBuilder, build_index
from recordkit.engine.index_scan import scan_parts
from recordkit.parallel import Runner
from recordkit.parallel.processes import ProcessPool
from recordkit.reports.report import Report
from recordkit.schemas.batch import Origin
from recordkit.sources.inputs import Inputs
from recordkit.sources.parts import NO_NUMBER, ByteRange, FileRows, Part, byte_ranges
from recordkit.viewer.listing import Listings
from recordkit.viewer.marking import MarkBook
from recordkit.viewer.records import Records
from recordkit.viewer.saved import Classes, saved_index
from recordkit.viewer.table import Table
from recordkit.viewer.tags import Tags

_FIRST_SAMPLES = 60
_FIRST_BYTES = 1 << 20
_LARGE_BYTES = 1 << 30
_FIRST_SCREEN_SECONDS = 1.5
_SHARE_FOR_DRAFTS = 0.05  # Of the time that indexing takes.


class WatchedRunner(Runner):
    """It tells how far it is, and another thread may close it."""

    def __init__(self, jobs: int | None, ray: str | None, progress: bool) -> None:
        super().__init__(jobs, ray, progress)
        self.progress = {"doing": "Starting", "done": 0, "total": 1}
        self._is_closed, self._closing = False, threading.Lock()

    def map(self, function: Callable[[Any], Any], tasks: Sequence[Any], doing: str = "") -> Iterator[Any]:
        results = super().map(function, tasks, doing)
        for done in range(len(tasks)):
            self.progress = {"doing": doing or self.progress["doing"], "done": done, "total": len(tasks)}
            if self._is_closed:
                raise RecordkitError("the viewer was closed")
            yield next(results)
            _give_back_memory()
        next(results, None)  # This ends a progress bar.

    def step_back(self) -> None:
        """From now on the page shows the progress, and its requests get the processor before the workers do."""
        self._progress = False
        if isinstance(self._pool, ProcessPool) and hasattr(os, "nice"):
            list(self.map(os.nice, [10] * self._pool.size, "Starting"))

    def close(self) -> None:
        with self._closing:
            self._is_closed = True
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
    def __init__(self, inputs: Inputs, marks: str, runner: WatchedRunner, audit: Audit) -> None:
        self.inputs, self.runner, self._audit = inputs, runner, audit
        self.book, self.records = MarkBook(marks, inputs), Records(inputs)
        self.table = _first_table(inputs)
        self.stage, self.failure = "indexing", ""
        self.audited: Audited | None = None
        self._lock, self._made_of, self._versions = threading.Lock(), tuple[object, ...](), itertools.count(1)

    def start(self) -> None:
        threading.Thread(target=self._work, daemon=True).start()

    def listings(self) -> Listings:
        """They are made anew whenever the index, the findings or the marks have changed."""
        with self._lock:
            made_of = audited, table, marked = self.audited, self.table, self.book.marked
            if list(map(id, made_of)) != list(map(id, self._made_of)):
                marks = Tags(table, ((one.place, one.box, one.mark.action) for one in marked.values()))
                self._listings = Listings(table, audited.tags if audited else Tags(table), marks, next(self._versions))
                self._made_of = made_of
            return self._listings

    def _work(self) -> None:
        try:
            self.runner.step_back()
            self.table = Table(saved_index(self.inputs, self._build_index))
            self.stage = "auditing"
            self.listings()  # It lets go of the last draft.
            _give_back_memory()
            self.audited = Audited(self.table, self._audit.run(self.inputs, self.runner)[0])
            self.stage = "done"
            _give_back_memory()
        except Exception as error:  # The page says it, and what is indexed can still be viewed.
            cause = str(error) if isinstance(error, RecordkitError) else f"{type(error).__name__}: {error}"
            self.stage, self.failure = "failed", f"{self.stage.capitalize()} stopped: {cause}"
        finally:
            self.runner.close()

    def _build_index(self, classes: Classes) -> Index:
        if sum(file.stored.size for file in self.inputs.files) > _LARGE_BYTES:
            time.sleep(_FIRST_SCREEN_SECONDS)  # It is little beside what follows, and leaves the browser the cores.
        # Parsing a huge .idx would hold up this process's answers. A worker leaves it in the cache.
        packs = [self.inputs.origin(file) for file in self.inputs.readable_files if file.is_recordio]
        list(self.runner.map(_read_index, packs, "Reading the index"))
        builder, due, rows = IndexBuilder(classes), time.monotonic() + 1, 0
        for part, columns in scan_parts(self.inputs.parts(), classes, self.runner, with_details=True):
            builder.add(part, columns)
            if (rows := rows + len(columns.states)) > len(self.table) and (start := time.monotonic()) > due:
                self.table = Table(builder.index(is_draft=True))
                due = time.monotonic() + max(1, (time.monotonic() - start) / _SHARE_FOR_DRAFTS)
        return builder.index()


def _first_table(inputs: Inputs) -> Table:
    """The first rows of the index, at a cost that does not follow the size of the data."""

    def table_of(parts: Sequence[Part]) -> Table:
        return Table(build_index(parts, classes_of_inputs(inputs), Runner(jobs=1), with_details=True))

    file = next(iter(inputs.readable_files), None)
    if file is None:
        lists = [part for part in inputs.sample_lists() if part.samples][:1]
        sizes = [s.image_file.size if s.image_file else 0 for part in lists for s in part.samples[:_FIRST_SAMPLES]]
        count = max(1, int(np.count_nonzero(np.cumsum(sizes) < 8 * _FIRST_BYTES)))
        return table_of([part.take(range(count)) for part in lists])
    if file.is_recordio and (index := index_file(file)):
        with contextlib.suppress(BadIndexError, StopIteration):
            keys, offsets = next(read_pairs(index)).T  # The first lines mostly list the first records.
            order = np.argsort(offsets, kind="stable")
            table = table_of(
                [ByteRange(inputs.origin(file), file, 0, _FIRST_BYTES, index=(offsets[order], keys[order]))]
            )
            if all(isinstance(part, FileRows) and NO_NUMBER not in part.numbers for part in table.index.parts):
                return table
    first = byte_ranges([inputs.origin(file)])[0]
    stop = min(file.extent, _FIRST_SAMPLES) if file.columns else _FIRST_BYTES  # Parquet is cut by rows.
    return table_of([replace(first, stop=min(first.stop or stop, stop))])


def _read_index(origin: Origin) -> None:
    byte_ranges([origin])


def _give_back_memory() -> None:
    """glibc keeps the blocks that growing columns leave behind, which is 260 MB for five million records."""
    with contextlib.suppress(AttributeError, OSError, TypeError):
        ctypes.CDLL(None).malloc_trim(0)
