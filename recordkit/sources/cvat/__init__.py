"""The XML that CVAT exports as "CVAT for images"."""

from __future__ import annotations

import re

from recordkit import storage
from recordkit.core.sample import StoredFile
from recordkit.parallel import Runner
from recordkit.schemas.schema import Task
from recordkit.sources.cvat import reader
from recordkit.sources.dataset import Dataset, ReadOptions
from recordkit.sources.finder import image_stems
from recordkit.sources.source import Source, start_of

_START = re.compile(rb"<annotations(?:\s[^<>]*)?>\s*<(?:!--|(?:version|meta|image|track)[\s>])")


class Cvat(Source):
    name = "cvat"
    title = "CVAT"
    has_outlines = True
    suffixes = (".xml",)
    notices = frozenset({"annotation-unreadable"})
    makes_up_class_ids = True
    is_last_resort = True
    how_to_choose = "name its XML file to read it"

    def comes_first(self, files: storage.Listing, task: Task | None) -> bool:
        return task == "classification"

    def recognises(self, file: StoredFile) -> bool:
        return _START.search(start_of(file)) is not None

    def find(self, folder: str, files: storage.Listing) -> list[str]:
        """An XML file that is named after an image is VOC's, and is not opened."""
        documents = [file for name, file in files.items() if storage.suffix(name) == ".xml"]
        stems = image_stems(files) if documents else set()
        return [file.path for file in documents if storage.stem(file.path) not in stems and self.recognises(file)]

    def read(self, path: str, options: ReadOptions, runner: Runner) -> Dataset:
        return reader.read(path, options)


CVAT = Cvat()
