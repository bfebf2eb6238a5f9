"""Reading long runs of records ahead, for `shuffle="blocks"`."""

from __future__ import annotations

import bisect
from collections import Counter, defaultdict
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from recordkit import storage
from recordkit.containers.cache import Int64s
from recordkit.containers.window import Window
from recordkit.core.sample import StoredFile
from recordkit.datasets.loader.order import RUNS_PER_POOL

RUN_BYTES = 4 << 20

_READING_THREADS = 8
_TAIL_BYTES = 1 << 16

Locate = Callable[[int], tuple[StoredFile, int]]
"""Gives the file and the offset of a record."""
Stretches = dict[StoredFile, list[tuple[int, bytes]]]
"""The bytes of a run: in each file, where each stretch starts and what it holds."""


class RunCache:
    """Holds each run from a pool before its first record is needed until its last one has been given out.

    Only the thread that iterates calls `fetch_for` and `release`. The decoding threads call `window`.
    """

    def __init__(self, order: Int64s, runs: Int64s, locate: Locate, record_size: int) -> None:
        """`order` is what is left of the epoch, and `runs` gives the run of each of its records."""
        self._runs, self._locate, self._tail = runs, locate, 2 * record_size + _TAIL_BYTES
        by_run = np.argsort(runs, kind="stable")
        numbers, starts = np.unique(runs[by_run], return_index=True)
        self._members = dict(zip(numbers.tolist(), np.split(order[by_run], starts[1:]), strict=False))
        self._left = Counter({number: len(members) for number, members in self._members.items()})
        first_needed = np.argsort(by_run[starts])
        self._queue, self._first_places = numbers[first_needed].tolist(), by_run[starts][first_needed].tolist()
        self._requested = 0
        self._loaded: dict[int, Future[Stretches]] = {}
        self._threads = ThreadPoolExecutor(_READING_THREADS, "recordkit-reading")

    def fetch_for(self, stop: int) -> None:
        """Start to read the runs that the records up to place `stop` need, and a pool's worth after those."""
        wanted = bisect.bisect_left(self._first_places, stop) + RUNS_PER_POOL
        for number in self._queue[self._requested : wanted]:
            self._loaded[number] = self._threads.submit(self._read, self._members[number])
        self._requested = max(self._requested, wanted)

    def release(self, places: range) -> None:
        for number in self._runs[places.start : places.stop].tolist():
            self._left[number] -= 1
            if not self._left[number]:
                del self._loaded[number]

    def window(self, place: int, position: int) -> Window | None:
        """A window that already holds the record at this place of the order. What it lacks, it reads itself."""
        run = self._loaded.get(int(self._runs[min(place, len(self._runs) - 1)]))
        file, offset = self._locate(position)
        if run:
            for start, data in run.result().get(file, ()):
                if start <= offset < start + len(data):
                    window = Window.for_one_record(storage.RangeReader(file))
                    window.start, window.data = start, data
                    return window
        return None

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)

    def _read(self, positions: Int64s) -> Stretches:
        offsets = defaultdict(list)
        for file, offset in map(self._locate, positions.tolist()):
            offsets[file].append(offset)
        stretches: Stretches = {}
        for file, unsorted in offsets.items():
            starts, reader = np.sort(unsorted), storage.RangeReader(file)
            # An index need not be in the order of its file, and what lies in a wide gap is not read.
            groups = np.split(starts, np.flatnonzero(np.diff(starts) > 8 * self._tail) + 1)
            stretches[file] = [(int(g[0]), reader.read(int(g[0]), int(g[-1] - g[0]) + self._tail)) for g in groups]
        return stretches
