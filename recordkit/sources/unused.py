"""Which images and annotations under a dataset's folders no sample uses, and why."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence

from recordkit import storage
from recordkit.core.passed_over import HIDDEN, PassedOver
from recordkit.sources.dataset import Dataset, files_of
from recordkit.sources.finder import is_image_name, is_photo

_NOT_NAMED = "as no annotation file or list names them"


def unused_files(datasets: Sequence[Dataset]) -> PassedOver:
    """Datasets that share a folder are taken together, so that one's images are not called unused for the other."""
    here = os.getcwd()

    def key(path: str) -> str:
        return path if storage.is_remote(path) else storage.join(here, path)

    # Most files are used under the very path that they were listed by, which spares them the costly key.
    used = {path for dataset in datasets for sample in dataset.samples() for path in files_of(sample)}
    unused = {key(path): (path, why) for dataset in datasets for path, why in _candidates(dataset, used)}
    if not unused:
        return {}
    for path in used:
        unused.pop(key(path), None)
    return dict(unused.values())


def _candidates(dataset: Dataset, used: set[str]) -> Iterator[tuple[str, str]]:
    """The unused images with their reasons, and whatever else may hide images or annotations."""
    for folder, listing in dataset.listings.items():
        for name, file in listing.items():
            if file.path in used:
                continue
            if is_image_name(name):
                yield file.path, _NOT_NAMED if is_photo(name) else "as masks or plots, by the name of their folder"
            elif file.stamp == storage.DANGLING:
                yield file.path, "as links that lead nowhere"
        yield from ((storage.join(folder, name), "as recordkit's own output") for name in listing.outputs)
        for name in listing.hidden:
            if name.endswith("/") or is_image_name(name) or storage.suffix(name) in (".xml", ".txt", ".json"):
                yield storage.join(folder, name), HIDDEN
    yield from ((path, reason) for path, reason in dataset.left_out.items() if path not in used)
