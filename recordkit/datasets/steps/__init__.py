"""The steps of RLDS episodes as a map-style dataset."""

from __future__ import annotations

import copy
import difflib
import functools
import operator
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from recordkit import storage
from recordkit.containers.cache import Int64s
from recordkit.core.errors import BadRecordError, UsageError, require_choice
from recordkit.core.numbers import width_and_height
from recordkit.core.sample import Defect
from recordkit.core.text import plural, quoted
from recordkit.datasets.decoding import resized
from recordkit.datasets.errors import Substitutions
from recordkit.datasets.pipelines import Transform
from recordkit.datasets.random_access import RandomAccess
from recordkit.datasets.steps.episodes import Episodes, EpisodeTransform
from recordkit.datasets.steps.frames import Frames
from recordkit.datasets.steps.index import MOST_KEPT_BYTES
from recordkit.datasets.steps.statistics import METHODS, Normalizer, statistics_of
from recordkit.datasets.tfds_split import TFDSSplit


class StepDataset(RandomAccess):
    """Random access to the steps of the RLDS episodes in a TFDS folder. Each frame is read and verified by itself.

    An item is a flat dict: the keys asked for, `KEY_is_pad` for each window, `episode_index` and `frame_index`.
    Keys are relative to `steps/`. Images are H×W×C with TensorFlow's pixels, and text is `str`.

    Args:
        folder: As for TFDSDataset, like `split`.
        transform: Applied to each item.
        size: The (height, width) to stretch every image to, or one number for both.
        windows: For a key, the offsets of the steps to stack, such as `[-1, 0]` or `range(8)`. Past an end of the
            episode the edge is repeated, and `KEY_is_pad` is True.
        keys: The keys to give beside those of `windows`. By default all, those outside the steps too.
        episode_transform: Gets each episode once, as a flat dict of arrays with time first, whose frames are
            undecoded but can be sliced. It returns a changed one, or None to leave the episode out.
        normalize: For a key, "mean_std", "min_max" (to ±1) or "quantiles" (q01 and q99 to ±1, clipped).
        normalize_mask: For a key, False for each dimension that is to stay as it is, such as the gripper's.
        statistics: Those of another StepDataset, or of Octo or OpenVLA, to normalise by in place of this one's own.
        on_error: "raise" a BadRecordError, or "substitute": log and count it, and leave a bad episode out or give
            a sound step for one with a bad frame.
    """

    def __init__(
        self,
        folder: storage.PathLike,
        transform: Transform | None = None,
        *,
        split: str | None = None,
        size: int | Sequence[int] | None = None,
        windows: Mapping[str, Iterable[int]] | None = None,
        keys: Iterable[str] | None = None,
        episode_transform: EpisodeTransform | None = None,
        normalize: Mapping[str, str] | None = None,
        normalize_mask: Mapping[str, Sequence[bool]] | None = None,
        statistics: Mapping[str, Any] | None = None,
        on_error: str = "raise",
    ) -> None:
        self.transform, self._substitutions = transform, Substitutions(on_error)
        self._size = None if size is None else width_and_height(size)
        self._windows = {key: _offsets(key, offsets) for key, offsets in _by_key("windows", windows).items()}
        self._asked = None if keys is None else [*self._windows, *([keys] if isinstance(keys, str) else keys)]
        self._methods, self._masks = _by_key("normalize", normalize), _by_key("normalize_mask", normalize_mask)
        for key in (*self._methods, *self._masks):
            require_choice(f"normalize[{key!r}]", self._methods.get(key), tuple(METHODS))
        self._split = TFDSSplit(folder, split)
        self._sources, self._episodes = self._split.sources, Episodes(self._split)
        if episode_transform is None:
            self._needed(self._episodes.inside)  # A misspelt key is refused before the long pass.
        self._episodes.read(on_error == "raise", self._substitutions)
        if episode_transform is not None:
            self._episodes.transform(episode_transform, self._needed, self._substitutions)
        self._length = int(self._episodes.starts[-1])
        if not self._length:
            cause = "" if episode_transform is None else " after episode_transform"
            raise UsageError(f"{self._split.folder}: the split {self._split.name!r} has no step{cause}")
        every = [*self._episodes.inside, *self._episodes.outside]
        self._keys = list(dict.fromkeys(every if self._asked is None else self._asked))
        self._is_given, self._statistics = statistics is not None, copy.deepcopy(_by_key("statistics", statistics))
        self._normalizers = {key: self._normalizer(key) for key in self._methods}

    def __repr__(self) -> str:
        counts = f"{plural(len(self), 'step')} of {plural(len(self._episodes.numbers), 'episode')}"
        return f"{type(self).__name__}({self._split.folder!r}, {self._split.name!r}, {counts})"

    def __getstate__(self) -> dict[str, Any]:
        """A spawned worker maps the columns again, and so needs no copy of them."""
        return {name: value for name, value in vars(self).items() if name != "_columns"}

    @property
    def statistics(self) -> dict[str, Any]:
        """A plain dict for JSON: `num_transitions`, `num_trajectories`, and a dict for each key of floats.

        That has `mean`, `std`, `min`, `max`, `q01` and `q99` (also as `p01` and `p99`), and any `mask`. They are of
        the steps after `episode_transform`, unless statistics were given.
        """
        if not self._is_given:
            for key in self._keys:
                if (values := self._episodes.numbers_of(key)) is not None and values.dtype.kind == "f":
                    self._statistics[key] = self._statistics.get(key) or statistics_of(values)
            self._statistics |= {"num_transitions": len(self), "num_trajectories": len(self._episodes.numbers)}
        return copy.deepcopy(self._statistics)

    def unnormalize(self, key: str, values: Any) -> Any:
        """An array or a tensor of a normalised key, such as a policy's actions, in the units of the data."""
        if key not in self._normalizers:
            raise UsageError(f"{key!r} is not normalised; normalize has {', '.join(self._normalizers) or 'no key'}")
        return self._normalizers[key].undo(values)

    @functools.cached_property
    def _columns(self) -> dict[str, Any]:
        return {key: self._episodes.column(key) for key in self._keys}

    def _load(self, position: int) -> dict[str, Any]:
        return self._decoded(self._undecoded(position))

    def _undecoded(self, position: int) -> dict[str, Any]:
        """An item that has, for each frame, only its place. It takes no more than the index."""
        episodes, kept = self._episodes, self._episode_of(position)
        (start, stop), item = episodes.starts[kept : kept + 2].tolist(), dict[str, Any]()
        for key, column in self._columns.items():
            rows: Any = position if key in episodes.inside else int(episodes.rows[kept])
            if key in self._windows:
                wanted = self._windows[key] + position
                rows = np.minimum(np.maximum(wanted, start), stop - 1)
                item[f"{key}_is_pad"] = rows != wanted
            if isinstance(column, Frames):
                item[key] = column.places[rows].tolist()
            elif isinstance(column, np.ndarray):
                item[key] = (
                    self._normalizers[key].apply(column[rows]) if key in self._normalizers else column[rows].copy()
                )
            else:
                item[key] = column[rows].tolist() if key in self._windows else column[rows]
        item["episode_index"], item["frame_index"] = int(episodes.numbers[kept]), position - start
        return item

    def _decoded(
        self, item: dict[str, Any], room: Callable[[str, tuple[int, ...]], Any] | None = None
    ) -> dict[str, Any]:
        """Read the item's frames. `room` may give the memory for a key, by its shape. Raises UnusableError."""
        for key, column in self._columns.items():
            if isinstance(column, Frames):
                item[key] = self._episodes.reader.read_step(
                    item[key], self._size, room and functools.partial(room, key)
                )
            elif self._size and _holds_decoded_frames(column) and key not in self._normalizers:
                frames = [resized(frame, self._size) for frame in item[key].reshape(-1, *column.shape[1:])]
                item[key] = np.array(frames) if key in self._windows else frames[0]
        return item

    def _episode_of(self, position: int) -> int:
        return int(self._episodes.starts.searchsorted(position, "right")) - 1

    def _error(self, position: int, defect: Defect) -> BadRecordError:
        return self._episodes.error(int(self._episodes.numbers[self._episode_of(position)]), defect)

    def _needed(self, inside: Collection[str]) -> list[str]:
        """Those of the steps' keys that the arguments call for. Raises UsageError if these name another."""
        outside, named = self._episodes.outside, [*self._windows, *self._methods, *(self._asked or ())]
        for key in named:
            if key in inside or (key in outside and key not in self._windows and key not in self._methods):
                continue
            known = f"The steps have {', '.join(inside)}."
            if key in outside:
                cause = "so it can have no window" if key in self._windows else "so it cannot be normalised"
                raise UsageError(f"{key!r} lies outside the steps, {cause}; ask for it in keys. {known}")
            close = difflib.get_close_matches(str(key).removeprefix("steps/"), [*inside, *outside], 1)
            known += f" Outside them are {', '.join(outside)}." if outside else ""
            raise UsageError(f"there is no key {key!r}{f'; is it {close[0]!r}?' if close else '.'} {known}")
        needed = [key for key in inside if self._asked is None or key in named]
        if taken := {"episode_index", "frame_index", *(f"{key}_is_pad" for key in self._windows)} & {*needed}:
            raise UsageError(f"an item has its own {min(taken)}; leave that of the steps out of keys, or rename it")
        return needed

    def _normalizer(self, key: str) -> Normalizer:
        values = self._episodes.numbers_of(key)
        if values is None:
            raise UsageError(f"{key!r} cannot be normalised, since it holds frames, text or values of several shapes")
        if not self._is_given:
            self._statistics[key] = statistics_of(values)
            if not np.isfinite(self._statistics[key]["mean"]).all():
                position = int(np.isfinite(values.reshape(len(values), -1)).all(axis=1).argmin())
                step = position - self._episodes.starts[self._episode_of(position)]
                message = (
                    f"step {step}: {key} is not finite, so it has no statistics; episode_transform can leave it out"
                )
                raise self._error(position, Defect("value-not-finite", message))
        elif not isinstance(self._statistics.get(key), dict):
            raise UsageError(f"statistics has nothing for {key!r}, but only {', '.join(self._statistics) or 'no key'}")
        if key in self._masks:
            self._statistics[key]["mask"] = np.array(self._masks[key], bool).tolist()
        return Normalizer(key, self._methods[key], self._statistics[key], values.shape[1:])


def _holds_decoded_frames(column: Any) -> bool:
    """Only an episode_transform can have put such large values into a column."""
    is_picture = isinstance(column, np.ndarray) and column.dtype == np.uint8 and column.shape[3:] == (3,)
    return is_picture and column[0].nbytes > MOST_KEPT_BYTES


def _by_key(argument: str, given: Any) -> dict[str, Any]:
    if not isinstance(given, Mapping | None):
        raise UsageError(f"{argument} must be a dict by key, as in {argument}={{'action': ...}}, not {quoted(given)}")
    return dict(given or {})


def _offsets(key: str, offsets: Any) -> Int64s:
    try:
        if steps := list(map(operator.index, offsets)):
            return np.array(steps, np.int32).astype(np.int64)
    except (TypeError, OverflowError):
        pass
    raise UsageError(f"the window of {key!r} must list offsets, such as [-1, 0] or range(8), not {quoted(offsets)}")
