"""Which images and annotations under a dataset's folders no sample uses, and why."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence

from recordkit import storage
from recordkit.core.passed_over import HIDDEN, PassedOver
from recordkit.sources.dataset import Dataset
from recordkit.sources.finder import is_image_name, is_photo


def unused_files(sources: Sequence[Dataset]) -> PassedOver:
    """Datasets that share a folder are taken together, so that one's images are not called unused for the other."""
    here = os.getcwd()

    def key(path: str) -> str:
        return path if storage.is_remote(path) else storage.join(here, path)

    unused = {key(path): (path, reason) for source in sources for path, reason in _candidates(source)}
    for source in sources:
        for samples in source.splits.values():
            for sample in samples:
                for file in filter(None, (sample.image_file, sample.instance_map)):
                    unused.pop(key(file.path), None)
        for path in {sample.annotation_file for samples in source.splits.values() for sample in samples}:
            unused.pop(key(path or "."), None)
    return dict(unused.values())


def _candidates(source: Dataset) -> Iterator[tuple[str, str]]:
    for folder, listing in source.listings.items():
        yield from unused_in(folder, listing, "as no annotation file or list names them")
    yield from source.left_out.items()


def unused_in(folder: str, listing: storage.Listing, reason: str) -> Iterator[tuple[str, str]]:
    """Each image of a listing with `reason`, or a better one; and whatever else may hide images or annotations."""
    for name, file in listing.items():
        if is_image_name(name):
            yield file.path, reason if is_photo(name) else "as masks or plots, by the name of their folder"
        elif file.stamp == storage.DANGLING:
            yield file.path, "as links that lead nowhere"
    for name in listing.hidden:
        if name.endswith("/") or is_image_name(name) or storage.suffix(name) in (".xml", ".txt", ".json"):
            yield storage.join(folder, name), HIDDEN
