"""Ultralytics' semantic datasets: a data.yaml whose `masks_dir` holds a mask image in place of each label file."""

from __future__ import annotations

import posixpath
from collections import defaultdict

from recordkit import storage
from recordkit.core.errors import errors_about
from recordkit.core.sample import Defect, Sample, StoredFile
from recordkit.core.text import quoted, whole_number
from recordkit.core.yaml_text import load_yaml
from recordkit.images.class_masks import IGNORED
from recordkit.parallel import Runner
from recordkit.schemas.schema import Task
from recordkit.sources.dataset import Category, Dataset, ReadOptions
from recordkit.sources.finder import ImageFinder, is_image_name
from recordkit.sources.source import Source
from recordkit.sources.yolo import described_splits, description, layout


class YoloMasks(Source):
    name = "yolo-masks"
    title = "YOLO semantic"
    suffixes = (".yaml", ".yml")
    notices = frozenset({"annotation-missing", "split-missing"})
    is_last_resort = True

    def comes_first(self, files: storage.Listing, task: Task | None) -> bool:
        return task != "detection"

    def recognises(self, file: StoredFile) -> bool:
        return layout.has_key(file.path, "masks_dir", "label_mapping") and layout.has_key(file.path, "train", "val")

    def find(self, folder: str, files: storage.Listing) -> list[str]:
        return self.recognised_in(files)

    def read(self, path: str, options: ReadOptions, runner: Runner) -> Dataset:
        config = description.read(path)
        with errors_about(path):
            content = load_yaml(storage.read_text(path))
            folder, values = str(content.get("masks_dir") or "masks"), _new_values(content.get("label_mapping") or {})
        categories = [Category(label, name) for label, name in sorted(config.names.items())]
        finder = ImageFinder(description.data_folder(config))
        dataset = Dataset(path, {}, categories, shift=1, task="segmentation", listings={finder.folder: finder.files})
        dataset.splits = described_splits(config, options, finder, dataset)
        masks: dict[str, list[StoredFile]] = defaultdict(list)
        for name, file in finder.files.items():
            if is_image_name(name):
                masks[storage.with_suffix(storage.full_path(file.path), "")].append(file)
        for sample in dataset.samples():
            _add_mask(sample, masks, folder)
            sample.class_mask_values = values
        return dataset


def _add_mask(sample: Sample, masks: dict[str, list[StoredFile]], folder: str) -> None:
    """The mask's path is the image's, with `masks_dir` in place of the last `images`."""
    if sample.image_file is None:
        return
    url = storage.split_url(storage.with_suffix(storage.full_path(sample.image_file.path), ""))
    before, found, after = f"/{url.path}".rpartition("/images/")
    path = url.with_path(posixpath.normpath(f"{before}/{folder}/{after}"[1:]))
    if found and (files := masks.get(path)):
        sample.class_mask_file = min(files, key=lambda file: storage.suffix(file.path) != ".png")
        sample.annotation_file = sample.class_mask_file.path
    else:
        sample.defects += (Defect("annotation-missing", f"no mask image of its name is in {folder}"),)


def _new_values(mapping: object) -> bytes | None:
    """What each of the 256 values of a mask becomes. One that `label_mapping` does not name stays."""
    if not isinstance(mapping, dict):
        raise ValueError("`label_mapping` must give a class id, or ignore_label, for each value of the masks")
    values = bytearray(range(256))
    for old, new in mapping.items():
        stored, label = whole_number(str(old)), IGNORED if new == "ignore_label" else whole_number(str(new))
        if label is None or label > IGNORED or (stored is None and old != "-1"):
            raise ValueError(f"`label_mapping` maps {quoted(old)} to {quoted(new)}; give an id, or ignore_label")
        if stored is not None and stored < len(values):  # No 8-bit mask holds Cityscapes' -1.
            values[stored] = label
    return bytes(values) if mapping else None


YOLO_MASKS = YoloMasks()
