"""Reading a few chosen records again, once the whole dataset has shown which ones matter."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from recordkit.core.sample import Sample
from recordkit.engine.reader import PartResult, Reader, run_tasks
from recordkit.parallel import Runner
from recordkit.sources.parts import Part, SampleList

Result = TypeVar("Result")


def reread(
    done: Sequence[PartResult],
    runner: Runner,
    wanted: Mapping[int, Sequence[int]],
    function: Callable[[Sample], Result],
) -> Iterator[Result]:
    """Apply `function`, in the workers, to the records at the `wanted` positions of each part, which must ascend."""
    tasks: list[tuple[Callable[[Reader], list[Result]], Part]] = []
    for number, positions in wanted.items():
        part = done[number].part
        if isinstance(part, SampleList):  # The files of the other samples need not be opened.
            part = replace(part, samples=[part.samples[position] for position in positions])
            positions = range(len(positions))
        tasks.append((functools.partial(_apply, function, frozenset(positions)), part))
    for _, results in run_tasks(runner, tasks, "Comparing images"):
        yield from results


def _apply(function: Callable[[Sample], Result], positions: frozenset[int], reader: Reader) -> list[Result]:
    records = (record for batch in reader for record in batch.records)
    return [function(record.sample) for position, record in enumerate(records) if position in positions]
