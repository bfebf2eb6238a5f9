"""Running `episode_transform` once over all episodes, and keeping its results where workers and ranks share them."""

from __future__ import annotations

import hashlib
import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from recordkit.containers.cache import cached
from recordkit.core.errors import UsageError
from recordkit.core.sample import StoredFile
from recordkit.core.text import quoted, some_of
from recordkit.datasets.steps.frames import Frames
from recordkit.datasets.steps.index import PLACE
from recordkit.datasets.steps.table import Dense, Name, Table, pieces_of


class Episode(dict[str, Any]):
    """The arrays of an episode's steps.

    Keys outside the steps can be looked up but are not among its items, so that a loop can cut every item alike.
    """

    def __init__(self, steps: Mapping[str, Any], outside: Mapping[str, Callable[[], Any]]) -> None:
        super().__init__(steps)
        self._outside = outside

    def __missing__(self, key: str) -> Any:
        if key not in self._outside:
            raise KeyError(f"{key}: the episode has {', '.join([*self, *self._outside])}")
        return self._outside[key]()

    def __contains__(self, key: object) -> bool:
        return super().__contains__(key) or key in self._outside

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401

    def copy(self) -> Episode:
        return Episode(self, self._outside)


def length_of(result: Any, episode: int) -> int:
    """The number of steps in what a transform returned."""
    said = f"episode_transform gave episode {episode}"
    if not isinstance(result, Mapping) or not result:
        raise UsageError(f"{said} as {quoted(result)}; it must return a flat dict of arrays, or None")
    by_length: dict[int, list[str]] = {}
    for key, values in result.items():
        has_steps = isinstance(values, list | tuple | Frames) or getattr(values, "ndim", 0) > 0
        if not has_steps or not isinstance(key, str):
            raise UsageError(f"{said} {key!r}: {quoted(values)}; it must be a name, and an array with time first")
        by_length.setdefault(len(values), []).append(key)
    if len(by_length) > 1:
        groups = (f"{length:,} in {some_of(keys, shown=8)}" for length, keys in by_length.items())
        raise UsageError(f"{said} arrays of unequal length: {'; '.join(groups)}. Cut every key alike.")
    return next(iter(by_length))


def store(results: Iterable[tuple[int, Mapping[str, Any]]], sources: Sequence[StoredFile]) -> Table:
    """A table of each episode's arrays. The cache knows it by its content, since nothing tells what a function does."""
    layouts: dict[Name, Dense | None] = {}
    batches = (_fitted(result, layouts, episode) for episode, result in results)
    digest, count = hashlib.sha256(), 0
    with tempfile.TemporaryFile() as spool:
        for piece in pieces_of(layouts, batches):
            for name, words in piece.items():
                digest.update(f"{name} {len(words)} ".encode() + words.tobytes())
            pickle.dump(piece, spool)
            count += 1

        def replay() -> Iterator[dict[str, Any]]:
            spool.seek(0)
            return (pickle.load(spool) for _ in range(count))

        return Table(cached(f"transformed steps {digest.hexdigest()}", sources, replay), layouts)


def _fitted(result: Mapping[str, Any], layouts: dict[Name, Dense | None], episode: int) -> dict[Name, Any]:
    """An episode's rows. The first episode settles the layouts."""
    if layouts and (odd := layouts.keys() ^ result.keys()):
        raise UsageError(
            f"episode_transform must give every episode the same keys, but episode {episode} differs from those "
            f"before it in {', '.join(sorted(map(str, odd)))}"
        )
    rows: dict[Name, Any] = {}
    for key, values in result.items():
        rows[key], own = _with_layout(values)
        usual = layouts.setdefault(key, own)
        if own != usual and not (own and usual and own.shape == usual.shape and np.can_cast(own.dtype, usual.dtype)):
            raise UsageError(
                f"episode_transform gave episode {episode} {_described(own)} for each step of {key!r}, "
                f"but those before it {_described(usual)}"
            )
    return rows


def _with_layout(values: Any) -> tuple[Any, Dense | None]:
    if isinstance(values, Frames):
        return values.places, Dense(PLACE)
    try:
        array = np.asarray(values)
    except ValueError:  # The steps differ in shape.
        return values, None
    if array.dtype.kind in "biufc" and array.size:
        return array, Dense(array.dtype, array.shape[1:])
    return values, None


def _described(layout: Dense | None) -> str:
    if layout is None:
        return "text or lists"
    return "an undecoded frame" if layout.dtype == PLACE else f"{layout.dtype} {list(layout.shape)}"
