"""Which files are parts of one dataset, as far as their names tell."""

from __future__ import annotations

import functools
import re

from recordkit import storage
from recordkit.layout.splits import split_in
from recordkit.schemas.batch import Origin

_WORD = re.compile(r"[A-Za-z]+")
_NUMBERED_WORD = re.compile(r"([A-Za-z]+)[-_]?\d*")


def place_of(origin: Origin) -> str:
    """The folder of a shard. Any other file, and a source dataset, stands for itself."""
    return storage.parent(origin.path) if origin.format == "tfrecord" else origin.path


def dataset_of(origin: Origin) -> str:
    """The path without the names of splits, which all the splits of one dataset share.

    `pets/train/a.record` and `pets/valid/b.record` have the same, and so have `pets_train.rec` and `pets_val.rec`.
    The shards of one folder belong together whatever their names, since they share its label map.
    """
    return _without_splits(origin.absolute_path, origin.format in ("tfrecord", "parquet"))


@functools.lru_cache(maxsize=64)  # Rules ask for each batch.
def _without_splits(path: str, is_shard: bool) -> str:
    names = path.split("/")
    if telling := [position for position, name in enumerate(names) if split_in(name)]:
        # The number in `train2` or `val2017` belongs to the split. One further up, as in `test2/train`, does not.
        last = telling[-1]
        names[last] = _NUMBERED_WORD.sub(lambda match: "" if split_in(match[1]) else match[0], names[last])
    names = [_WORD.sub(lambda match: "" if split_in(match[0]) else match[0], name).strip("-_. ") for name in names]
    return "/".join(filter(None, names[:-1] if is_shard else names))


def scope_of_ids(origin: Origin) -> str:
    """Equal for the records among which an image id must be unique. Train and val are never evaluated together."""
    return f"{dataset_of(origin)} ({origin.split})" if origin.file and origin.split else origin.series
