"""The list of sources, and finding out which of them a path holds."""

from recordkit import storage
from recordkit.sources.class_folders import CLASS_FOLDERS
from recordkit.sources.coco import COCO
from recordkit.sources.image_list import IMAGE_LIST
from recordkit.sources.source import Source
from recordkit.sources.voc import VOC
from recordkit.sources.yolo import YOLO

SOURCES: list[Source] = [COCO, YOLO, VOC, IMAGE_LIST, CLASS_FOLDERS]


def detect(path: str) -> list[tuple[Source, str]]:
    """Each dataset that a file describes or a folder holds: its source, and the path to read."""
    if not storage.is_folder(path):
        file = storage.stat(path)
        fitting = (
            source for source in SOURCES if file and storage.suffix(path) in source.suffixes and source.recognises(file)
        )
        return [(source, path) for source in fitting][:1]
    files = storage.walk(path)
    for is_last_resort in (False, True):
        tried = (source for source in SOURCES if source.is_last_resort == is_last_resort)
        if found := [(source, dataset) for source in tried for dataset in source.find(path, files)]:
            return found
    return []
