"""labelme, which saves a JSON file for each image."""

from __future__ import annotations

import re

from recordkit import storage
from recordkit.core.sample import StoredFile
from recordkit.parallel import Runner
from recordkit.sources.dataset import Dataset, ReadOptions
from recordkit.sources.labelme import reader
from recordkit.sources.source import Source, start_of

# `imageData` may come first, and be longer than what is looked at.
_KEY = re.compile(rb'"shapes"\s*:\s*\[|"imageData"\s*:')
_MOST_TRIED = 50


class Labelme(Source):
    name = "labelme"
    title = "labelme"
    has_outlines = True
    suffixes = (".json",)
    notices = frozenset({"annotation-unreadable", "annotation-missing", "annotation-misnamed"})
    makes_up_class_ids = True
    is_last_resort = True
    how_to_choose = "name the folder of its JSON files alone to read it"

    def recognises(self, file: StoredFile) -> bool:
        start = start_of(file)
        return _KEY.search(start) is not None and not re.search(rb'"(images|annotations|tracks)"\s*:\s*\[', start)

    def find(self, folder: str, files: storage.Listing) -> list[str]:
        documents = [file for name, file in files.items() if storage.suffix(name) == ".json"]
        return [folder] if any(map(self.recognises, documents[:: len(documents) // _MOST_TRIED + 1])) else []

    def read(self, path: str, options: ReadOptions, runner: Runner) -> Dataset:
        return reader.read(path, options, runner)


LABELME = Labelme()
