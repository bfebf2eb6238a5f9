"""Noticing that a dataset is part of an output whose files were not all moved into place."""

from __future__ import annotations

import json

from recordkit import storage
from recordkit.core.findings import Located
from recordkit.core.sample import Defect, Location
from recordkit.layout import manifest

_LEVELS = 2  # As from `OUT/train/annotations.json` up to OUT.


def unfinished_above(path: str) -> list[Located]:
    """The journal in the folder that was named is found with its other side files. This looks in those above it."""
    folder = path = storage.absolute(path)
    for _ in range(0 if storage.is_remote(path) else _LEVELS):
        folder = storage.parent(folder)
        journal, start_of_name = storage.join(folder, manifest.JOURNAL), json.dumps(storage.relative(path, folder))[:-1]
        if storage.is_file(journal) and start_of_name.encode() in storage.read_bytes(journal):
            return [(Location(folder), Defect("manifest-mismatch", manifest.INTERRUPTED))]
    return []
