"""Images with mask images, whose pixels are class ids."""

from __future__ import annotations

from recordkit import storage
from recordkit.parallel import Runner
from recordkit.schemas.schema import Task
from recordkit.sources.dataset import Dataset, ReadOptions
from recordkit.sources.masks import pairing, reader
from recordkit.sources.source import Source


class MaskImages(Source):
    name = "masks"
    title = "mask-image"
    notices = frozenset({"annotation-unreadable", "annotation-missing", "annotation-orphan"})
    is_last_resort = True
    fallback_for = "segmentation"
    how_to_choose = "`--task segmentation` reads it"

    def comes_first(self, files: storage.Listing, task: Task | None) -> bool:
        return task == "segmentation" or not reader.may_hold_boxes(files)

    def find(self, folder: str, files: storage.Listing) -> list[str]:
        return [folder] if pairing.pair(files).is_convincing else []

    def read(self, path: str, options: ReadOptions, runner: Runner) -> Dataset:
        return reader.read(path, options)


MASK_IMAGES = MaskImages()
