"""Fetching records by row. The latest are kept, since a tile's picture is asked for right after its caption."""

from __future__ import annotations

import threading
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from recordkit import storage
from recordkit.commands.lookup import records_of
from recordkit.core.errors import StorageError
from recordkit.reports.shown import ShownRecord
from recordkit.sources.inputs import Inputs
from recordkit.sources.parts import FileRows, Listed
from recordkit.viewer.table import Table

Result = TypeVar("Result")

_KEPT_BYTES = 64 << 20
_BYTES_OF_A_VALUE = 40
_LARGEST_PAGE = 60
_THREADS = 16  # For buckets, where each read mostly waits.


def by_part(table: Table, rows: Iterable[int]) -> Iterator[tuple[Listed, list[int]]]:
    """Parts that hold just these rows, each with its rows in order."""
    groups: dict[int, list[tuple[Listed, int, int]]] = defaultdict(list)
    for row in sorted(set(rows)):
        part, position = table.locate(row)
        groups[id(part)].append((part, position, row))
    for group in groups.values():
        yield group[0][0].take([position for _, position, _ in group]), [row for _, _, row in group]


class Records:
    def __init__(self, inputs: Inputs) -> None:
        self._inputs, self._lock = inputs, threading.Lock()
        self._kept: OrderedDict[int, tuple[ShownRecord, int]] = OrderedDict()
        self._size = 0

    @property
    def page_size(self) -> int:
        """How many the page should ask for at a time, so that a few pages of records like these can be kept."""
        return min(max(_KEPT_BYTES // 4 * len(self._kept) // max(self._size, 1), 2), _LARGEST_PAGE)

    def one(self, table: Table, row: int) -> ShownRecord:
        return self.each(table, [row], lambda row, shown: shown)[row]

    def each(self, table: Table, rows: Iterable[int], use: Callable[[int, ShownRecord], Result]) -> dict[int, Result]:
        """What `use` makes of each record, so that a page of large ones is never in memory at once."""

        def fetch(task: tuple[Listed, list[int]]) -> dict[int, Result]:
            part, own = task
            if part.origin.file and not storage.is_remote(part.origin.path):
                storage.require_unchanged([part.origin.file.stored])
            found = zip(own, records_of(part, self._inputs), strict=False)
            if len(results := {row: use(row, self._keep(row, get())) for row, get in found}) < len(own):
                raise StorageError(f"{part.origin.path} has changed; start `recordkit view` again")
            return results

        with self._lock:
            kept = {row: self._kept.get(row) for row in rows}
        results = {row: use(row, entry[0]) for row, entry in kept.items() if entry}
        tasks = list(by_part(table, kept.keys() - results.keys()))
        if not any(storage.is_remote(part.origin.path) for part, _ in tasks):
            return results | {row: result for task in tasks for row, result in fetch(task).items()}
        with ThreadPoolExecutor(_THREADS) as threads:
            fetched = threads.map(fetch, [one for task in tasks for one in _apart(*task)])
            return results | {row: result for some in fetched for row, result in some.items()}

    def _keep(self, row: int, shown: ShownRecord) -> ShownRecord:
        sample, values = shown.sample, [feature.values for feature in (shown.features or {}).values()]
        values += [step.values for f in (shown.features or {}).values() if f.kind == "sequence" for step in f.values]
        size = 4096 + len(sample.image or b"") + len(sample.class_mask or b"") + len(shown.payload or b"")
        size += sum(sum(map(len, v)) if v and type(v[0]) is bytes else _BYTES_OF_A_VALUE * len(v) for v in values)
        with self._lock:
            self._size += size - self._kept.pop(row, (None, 0))[1]
            self._kept[row] = shown, size
            while self._size > _KEPT_BYTES and len(self._kept) > 1:
                self._size -= self._kept.popitem(last=False)[1][1]
        return shown


def _apart(part: Listed, rows: list[int]) -> list[tuple[Listed, list[int]]]:
    """A task for each record, unless they lie in one stream."""
    if isinstance(part, FileRows) and part.file.compression:
        return [(part, rows)]
    return [(part.take([position]), [row]) for position, row in enumerate(rows)]
