"""COCO JSON."""

from __future__ import annotations

import re

from recordkit import storage
from recordkit.core.sample import StoredFile
from recordkit.layout import manifest
from recordkit.parallel import Runner
from recordkit.sources.coco import folder as coco_folder
from recordkit.sources.coco import layout, reader
from recordkit.sources.dataset import Dataset, ReadOptions
from recordkit.sources.listings import files_in
from recordkit.sources.source import Source, start_of

_COCO_KEY = re.compile(rb'"(images|annotations|licenses)"\s*:\s*\[')


class Coco(Source):
    name = "coco"
    title = "COCO"
    has_outlines = True
    has_boxes_of_its_own = True
    converter = "coco2tfrecord"
    suffixes = (".json",)
    notices = frozenset(
        {"annotation-unreadable", "annotation-orphan", "ids-from-zero", "class-unnamed", "box-rotated"}
        | {"annotation-id-repeated", "annotation-id-type", "annotation-incomplete", "annotation-nonstandard"}
        | {"area-mismatch", "too-many-to-score", "label-unknown"}
    )

    def recognises(self, file: StoredFile) -> bool:
        return storage.name(file.path) != manifest.FILE_NAME

    def find(self, folder: str, files: storage.Listing) -> list[str]:
        documents = [
            file.path
            for name, file in files.items()
            if storage.suffix(name) == ".json"
            and not storage.name(name).startswith(("captions_", "image_info_", "panoptic_"))
            and _COCO_KEY.search(start_of(file))
        ]
        # COCO's keypoint files list the same images again, most of them without a box.
        twins = {path.replace("instances_", "person_keypoints_") for path in documents if "instances_" in path}
        return [path for path in documents if path not in twins]

    def split_in_name(self, path: str) -> str | None:
        return layout.split_in_name(path)

    def read(self, path: str, options: ReadOptions, runner: Runner) -> Dataset:
        if storage.is_folder(path):
            return coco_folder.read(path, self.find(path, files_in(path)), options, runner)
        return reader.read(path, options, runner)


COCO = Coco()
