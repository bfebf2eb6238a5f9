"""The list of sources, and finding out which of them a path holds."""

from recordkit import storage
from recordkit.layout import inventory
from recordkit.schemas.schema import Task
from recordkit.sources import foreign
from recordkit.sources.class_folders import CLASS_FOLDERS, SPLIT_FOLDERS
from recordkit.sources.coco import COCO
from recordkit.sources.cvat import CVAT
from recordkit.sources.image_list import IMAGE_LIST
from recordkit.sources.labelme import LABELME
from recordkit.sources.listings import files_in
from recordkit.sources.masks import MASK_IMAGES
from recordkit.sources.source import Source
from recordkit.sources.tables.sources import BOX_CSV, CLASS_CSV
from recordkit.sources.verification import VERIFICATION
from recordkit.sources.voc import VOC
from recordkit.sources.written import WRITTEN
from recordkit.sources.yolo import YOLO
from recordkit.sources.yolo.semantic import YOLO_MASKS

SOURCES: list[Source] = [
    CVAT,
    LABELME,
    BOX_CSV,
    COCO,
    YOLO_MASKS,
    YOLO,
    VOC,
    MASK_IMAGES,
    SPLIT_FOLDERS,
    CLASS_FOLDERS,
    CLASS_CSV,
    IMAGE_LIST,
    VERIFICATION,
]
"""A file goes to the first that recognises it. For a folder, see `Source.is_last_resort`."""


def detect(path: str, task: Task | None = None) -> list[tuple[Source, str]]:
    """Each dataset that a file describes or a folder holds: its source, and the path to read."""
    if not storage.is_folder(path):
        file = storage.stat(path)
        fitting = (
            source for source in SOURCES if file and storage.suffix(path) in source.suffixes and source.recognises(file)
        )
        return [(source, path) for source in fitting][:1]
    files = files_in(path)
    stated = inventory.read(path).dataset if inventory.FILE_NAME in files.own else None
    named = [source for source in SOURCES if stated and source.name == stated.format]
    rounds = [
        [WRITTEN[stated.task]] if stated and stated.task in WRITTEN else named,
        *([source] for source in SOURCES if source.comes_first(files, task)),
        [source for source in SOURCES if not source.is_last_resort],
        *([source] for source in SOURCES if source.is_last_resort),
    ]
    for tried in rounds:
        if found := [(source, dataset) for source in tried for dataset in source.find(path, files)]:
            is_by_folders = found[0][0] in (CLASS_FOLDERS, SPLIT_FOLDERS) and not (task or stated)
            # WIDER FACE sorts its photos into folders too, but its labels are the boxes in a list.
            return [] if is_by_folders and foreign.has_list_of_boxes(files) else found
    return [(source, path) for source in SOURCES if task and source.fallback_for == task]


def notes_on_others(folder: str, files: storage.Listing, chosen: list[Source]) -> list[str]:
    """Name the annotations in a folder that gave way to those of the chosen sources."""
    return [
        f"{folder} also holds a {source.title} dataset, which is passed over; {source.how_to_choose}."
        for source in SOURCES
        if source.how_to_choose and source not in chosen and source.is_in(folder, files)
    ]
