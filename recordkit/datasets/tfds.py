"""The examples of a TensorFlow Datasets folder as a map-style dataset."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from msgspec.structs import replace

from recordkit import storage
from recordkit.containers import tfrecord
from recordkit.containers.cache import cached
from recordkit.containers.tfrecord.index import record_offsets
from recordkit.containers.window import Window
from recordkit.core.errors import BadRecordError, bad_record, require_choice
from recordkit.core.sample import Defect
from recordkit.core.text import plural
from recordkit.datasets.errors import Substitutions, UnusableError, parsed, values_checked
from recordkit.datasets.pipelines import Transform
from recordkit.datasets.random_access import RandomAccess, Readers
from recordkit.datasets.tfds_split import ENDS_EARLY, TFDSSplit
from recordkit.typed.decode import decode_example

_ABSENT = -1


class TFDSDataset(RandomAccess):
    """Random access to a TensorFlow Datasets folder, with every checksum verified.

    An item is the nested dict that TFDS gives, in NumPy. The steps of an episode are arrays with time first, images
    have TensorFlow's pixels, and text is `str`.

    Args:
        folder: The folder or URL that holds `dataset_info.json`, or one above it that holds no other dataset.
        transform: Applied to each item.
        split: In TFDS's notation, such as "train[:95%]" or "train+val". By default "train", or the only split.
        decode: "numpy", or "bytes" to leave images as their files.
        on_error: "raise" a BadRecordError, or "substitute" a sound record after logging and counting the bad one.
    """

    def __init__(
        self,
        folder: storage.PathLike,
        transform: Transform | None = None,
        *,
        split: str | None = None,
        decode: str = "numpy",
        on_error: str = "raise",
    ) -> None:
        require_choice("decode", decode, ("numpy", "bytes"))
        self.transform, self._substitutions = transform, Substitutions(on_error)
        self._split = TFDSSplit(folder, split)
        runs, features, strict = self._split.runs, self._split.description.features, on_error == "raise"
        for key, feature in features.items():
            if decode == "bytes" and feature.encoding == "image":
                features[key] = replace(feature, dtype="string", shape=(), encoding="plain")

        def build() -> Iterator[dict[str, Any]]:
            for run in runs:
                offsets = record_offsets(run.sniffed(strict), strict)["offsets"]
                run.require_count(len(offsets), strict)
                taken = offsets[run.records.start : run.records.stop]
                yield {"offsets": np.pad(taken, (0, len(run.records) - len(taken)), constant_values=_ABSENT)}

        self._sources = self._split.sources
        self._index = cached(f"tfds {strict} {self._split.signature}", self._sources, build)
        self._starts = [0, *itertools.accumulate(len(run.records) for run in runs)]
        self._length, self._readers = self._starts[-1], Readers(self._sources)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._split.folder!r}, {self._split.name!r}, {plural(len(self), 'record')})"

    def _load(self, position: int) -> Any:
        run, offset = bisect.bisect_right(self._starts, position) - 1, int(self._index["offsets"][position])
        if offset == _ABSENT:
            raise UnusableError(ENDS_EARLY)
        features = parsed(tfrecord.read_record(Window.for_one_record(self._readers[run]), offset))
        with values_checked():
            return decode_example(self._split.description, features)

    def _error(self, position: int, defect: Defect) -> BadRecordError:
        number, offset = bisect.bisect_right(self._starts, position) - 1, int(self._index["offsets"][position])
        file, records, _ = self._split.runs[number]
        record = records[position - self._starts[number]]
        return bad_record(defect, file.path, record, file.stored.size if offset == _ABSENT else offset)
