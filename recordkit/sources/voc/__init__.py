"""Pascal VOC."""

from __future__ import annotations

import re

from recordkit import storage
from recordkit.parallel import Runner
from recordkit.sources.dataset import Dataset, ReadOptions
from recordkit.sources.finder import image_stems
from recordkit.sources.source import Source, start_of
from recordkit.sources.voc import layout, reader

_VOC_TAG = re.compile(rb"(?i)<(\w+:)?(annotation|bndbox)[\s>/]")


class Voc(Source):
    name = "voc"
    title = "VOC"
    has_outlines = True
    converter = "voc2tfrecord"
    notices = frozenset(
        {
            "annotation-unreadable",
            "annotation-missing",
            "annotation-misnamed",
            "annotation-nonstandard",
            "split-missing",
        }
    )

    def find(self, folder: str, files: storage.Listing) -> list[str]:
        """An XML file counts if it starts like an annotation, or is named after an image and so is a damaged one."""
        documents = {name: file for name, file in files.items() if storage.suffix(name) == ".xml"}
        stems = image_stems(files) if documents else set()
        if not any(storage.stem(name) in stems or _VOC_TAG.search(start_of(file)) for name, file in documents.items()):
            return []
        return [storage.join(folder, root) for root in layout.dataset_roots(files) or [""]]

    def read(self, path: str, options: ReadOptions, runner: Runner) -> Dataset:
        return reader.read(path, options, runner)


VOC = Voc()
