"""Which datasets a path holds, when the user does not say."""

from __future__ import annotations

import re
from collections.abc import Callable

from recordkit import storage
from recordkit.core.sample import StoredFile
from recordkit.layout import manifest
from recordkit.parallel import Runner
from recordkit.sources.coco import reader as coco
from recordkit.sources.dataset import Dataset, ReadOptions
from recordkit.sources.voc import reader as voc
from recordkit.sources.yolo import layout as yolo_layout
from recordkit.sources.yolo import reader as yolo

READERS: dict[str, Callable[[str, ReadOptions, Runner], Dataset]] = {
    "coco": lambda path, reading, runner: coco.read(path, reading),
    "voc": voc.read,
    "yolo": yolo.read,
}
_PEEK_BYTES = 1 << 16
_VOC_TAG = re.compile(rb"(?i)<(\w+:)?(annotation|bndbox)[\s>/]")
_COCO_KEY = re.compile(rb'"(images|annotations|licenses)"\s*:\s*\[')


def detect(path: str) -> list[tuple[str, str]]:
    """The kind and path of each dataset."""
    if not storage.is_folder(path):
        if not storage.is_file(path) or storage.name(path) == manifest.FILE_NAME:
            return []
        return [("coco" if storage.suffix(path) == ".json" else "yolo", path)]
    files = storage.walk(path)
    documents = [
        file.path
        for name, file in files.items()
        if is_coco_file(file) and not storage.name(name).startswith(("captions_", "image_info_", "panoptic_"))
    ]
    # COCO's keypoint files list the same images again, most of them without a box.
    found = [("coco", file) for file in documents if not _has_instances_twin(file, documents)]
    if any(
        storage.suffix(name) == ".txt" and not yolo_layout.is_names_file(name) and "ImageSets" not in name
        for name in files
    ):
        described = yolo_layout.descriptions(path, files)
        found += [("yolo", path if len(described) == 1 else file) for file in described]
    if any(_VOC_TAG.search(_start_of(file)) for name, file in files.items() if storage.suffix(name) == ".xml"):
        found += [("voc", storage.join(path, root)) for root in voc.dataset_roots(files) or [""]]
    return found


def is_coco_file(file: StoredFile) -> bool:
    return storage.suffix(file.path) == ".json" and _COCO_KEY.search(_start_of(file)) is not None


def _start_of(file: StoredFile) -> bytes:
    """Without zeros, so that ASCII words are found in UTF-16 too."""
    return storage.RangeReader(file).read(0, _PEEK_BYTES).replace(b"\0", b"")


def _has_instances_twin(path: str, documents: list[str]) -> bool:
    twin = path.replace("person_keypoints_", "instances_")
    return twin != path and twin in documents
