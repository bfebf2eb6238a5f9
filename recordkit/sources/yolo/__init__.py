"""YOLO, as Ultralytics, Darknet and the labelling tools lay it out."""

from __future__ import annotations

from recordkit import storage
from recordkit.parallel import Runner
from recordkit.sources.dataset import Dataset, ReadOptions
from recordkit.sources.source import Source
from recordkit.sources.yolo import layout, reader


class Yolo(Source):
    name = "yolo"
    title = "YOLO"
    has_outlines = True
    converter = "yolo2tfrecord"
    suffixes = (".yaml", ".yml", ".data")
    notices = frozenset(
        {"annotation-unreadable", "annotation-orphan", "annotation-missing", "annotation-shared", "split-missing"}
        | {"annotation-incomplete", "annotation-nonstandard", "trainer-cannot-read", "label-unknown"}
    )

    def find(self, folder: str, files: storage.Listing) -> list[str]:
        if not any(
            storage.suffix(name) == ".txt" and not layout.is_names_file(name) and "ImageSets" not in name
            for name in files
        ):
            return []
        described = layout.descriptions(folder, files)
        return [folder] if len(described) == 1 else described

    def read(self, path: str, options: ReadOptions, runner: Runner) -> Dataset:
        return reader.read(path, options, runner)


YOLO = Yolo()
