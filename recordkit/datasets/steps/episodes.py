"""The steps of a split as columns, before or after an `episode_transform`."""

from __future__ import annotations

import copy
import functools
import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from recordkit.core.errors import BadRecordError, UsageError
from recordkit.core.sample import Defect
from recordkit.datasets.errors import Substitutions, UnusableError
from recordkit.datasets.steps import transforming
from recordkit.datasets.steps.frames import FrameReader, Frames
from recordkit.datasets.steps.index import PLACE, bad_episode, build_index, is_in_steps
from recordkit.datasets.steps.table import Dense, Name
from recordkit.datasets.tfds_split import TFDSSplit

EpisodeTransform = Callable[[dict[str, Any]], Mapping[str, Any] | None]


class Episodes:
    """Making one reads no record. `read` does, and `transform` may follow."""

    def __init__(self, split: TFDSSplit) -> None:
        self._split, features = split, list(enumerate(split.description.features.values()))
        self.inside: dict[str, Name] = {f.key.removeprefix("steps/"): n for n, f in features if is_in_steps(f)}
        """The name in the table of each key of the steps."""
        if not self.inside:
            raise UsageError(
                f"{split.folder} holds no episodes: it has no sequence called steps, but only "
                f"{', '.join(split.description.features)}. TFDSDataset reads its examples."
            )
        self.outside = {"episode/" * (f.key in self.inside) + f.key: n for n, f in features if not is_in_steps(f)}

    def read(self, strict: bool, substitutions: Substitutions) -> None:
        self._index = self._table = build_index(self._split, strict)
        self.reader, facts = FrameReader(self._split, self._index), self._index["episodes"]
        for fault, episode in enumerate(np.flatnonzero(facts["is_bad"]).tolist()):
            substitutions.note(self.error(episode, Defect(*self._index["faults"][fault])))
        sound = np.flatnonzero(facts["is_bad"] == 0)
        self.rows = np.flatnonzero(facts["steps"][sound])
        """For each episode that has steps, its row in the columns outside the steps."""
        self.numbers = sound[self.rows]
        """And its number in the split."""
        self.starts = np.concatenate([[0], np.cumsum(facts["steps"][self.numbers])])
        """And its first step among all steps. The total comes last."""

    def transform(
        self, function: EpisodeTransform, choose: Callable[[list[str]], list[str]], substitutions: Substitutions
    ) -> None:
        """`choose` tells which to keep of the keys that the function gives."""
        lengths = np.zeros(len(self.numbers), np.int64)

        def results() -> Iterator[tuple[int, Mapping[str, Any]]]:
            for kept, (start, stop) in enumerate(itertools.pairwise(self.starts.tolist())):
                steps = {key: self.column(key)[start:stop].copy() for key in self.inside}
                outside = {key: functools.partial(self._outer_value, key, kept) for key in self.outside}
                number = int(self.numbers[kept])
                try:
                    result = function(transforming.Episode(steps, outside))
                except UnusableError as unusable:  # The function has looked at a bad frame.
                    substitutions.note(self.error(number, unusable.defect))
                    continue
                lengths[kept] = 0 if result is None else transforming.length_of(result, number)
                if result and lengths[kept]:
                    yield number, {key: result[key] for key in choose(list(result))}

        self._table = transforming.store(results(), self._split.sources)
        self.inside = {str(key): key for key in self._table.layouts}
        self.rows, self.numbers = self.rows[lengths > 0], self.numbers[lengths > 0]
        self.starts = np.concatenate([[0], np.cumsum(lengths[lengths > 0])])

    def column(self, key: str) -> Any:
        """The values of a key in all steps, or in all episodes. Those that stay in their shards are Frames."""
        table, name = (self._table, self.inside[key]) if key in self.inside else (self._index, self.outside[key])
        return Frames(table[name], self.reader) if table.layouts[name] == Dense(PLACE) else table[name]

    def numbers_of(self, key: str) -> Any:
        """The same as an array of real numbers, or None if the key holds anything else."""
        layout = self._table.layouts[self.inside[key]] if key in self.inside else None
        return self.column(key)[: self.starts[-1]] if layout and layout.dtype.kind in "biuf" else None

    def _outer_value(self, key: str, kept: int) -> Any:
        return copy.copy(self.column(key)[int(self.rows[kept])])

    def error(self, episode: int, defect: Defect) -> BadRecordError:
        return bad_episode(self._split, episode, self._index["episodes"][episode], defect)
