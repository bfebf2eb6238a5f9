"""`recordkit.json`: what a folder of shards should hold."""

from __future__ import annotations

import json
from collections.abc import Collection
from typing import Any, TypeVar

import msgspec

from recordkit import storage
from recordkit.core.errors import RecordkitError
from recordkit.core.text import decode_text

T = TypeVar("T")

FILE_NAME = "recordkit.json"
VERSION = 1

STAGING_FOLDER = ".recordkit-staging"
JOURNAL = f"{STAGING_FOLDER}/commit.json"
"""Exists only while finished files are being moved into place."""
INTERRUPTED = "a run was stopped while it moved its files into place; run it again"
"""What to say when a journal is found."""


class Shard(msgspec.Struct):
    file: str
    records: int
    size: int
    digest: str


class Refusal(msgspec.Struct):
    image: str | None
    image_id: str | None
    rule: str


class Series(msgspec.Struct):
    shards: list[Shard]
    options: dict[str, Any] = {}
    refused: list[Refusal] = []
    highest_source_id: int = 0
    numbered: tuple[int, int] | None = None
    """The first and last of the running numbers that were given as source ids."""
    left_out: list[str] = []
    """Shards of which `repair` found nothing to keep."""


class Manifest(msgspec.Struct):
    version: int = VERSION
    series: dict[str, Series] = {}

    def shards(self) -> dict[str, Shard]:
        return {shard.file: shard for series in self.series.values() for shard in series.shards}

    def cut_from(self, replaced: Collection[str]) -> list[str]:
        """The series that were set aside from one of these. Once that is written whole, it holds their images."""
        return [
            name
            for train in replaced
            for split in ("val", "test")
            if train in self.series and (name := train.removesuffix("train") + split) in self.series
            if self.series[name].options.get(f"{split}_fraction")
            if self.series[name].options == self.series[train].options
        ]

    def to_json(self) -> bytes:
        ordered = Manifest(self.version, dict(sorted(self.series.items())))
        return msgspec.json.format(msgspec.json.encode(ordered)) + b"\n"


class _Versioned(msgspec.Struct):
    version: int


def is_interrupted(folder: str) -> bool:
    """Whether the folder has a journal. Some web servers answer for every path, so its content is looked at."""
    journal = storage.stat(path) if storage.is_file(path := storage.join(folder, JOURNAL)) else None
    return journal is not None and (not storage.is_web(path) or storage.RangeReader(journal).read(0, 8) == b'{"moves"')


def read_own_file(path: str, form: type[T], version: int) -> T | None:
    """A JSON file that recordkit has left in a folder, if it is there. Raises RecordkitError."""
    if not storage.is_file(path):
        return None
    try:
        content = json.loads(decode_text(storage.read_bytes(path)))  # msgspec refuses file names that are not UTF-8.
        if (found := msgspec.convert(content, _Versioned).version) > version:
            raise RecordkitError(f"{path} has format version {found}; upgrade recordkit to read it")
        return msgspec.convert(content, form)
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise RecordkitError(f"{path} is damaged ({error}); restore it, or delete it to go on without") from None


def read(folder: str) -> Manifest:
    """It is empty if the folder has none."""
    path = storage.join(folder, FILE_NAME)
    manifest = read_own_file(path, Manifest, VERSION) or Manifest()
    if any(name in ("", ".", "..") or "/" in name or "\\" in name for name in manifest.shards()):
        raise RecordkitError(f"{path} names a shard outside its folder; restore it, or delete it to go on without")
    return manifest
