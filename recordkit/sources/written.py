"""Class folders and mask images that recordkit wrote. Their inventory says what they are, so nothing is guessed."""

from __future__ import annotations

from collections import defaultdict

from recordkit import storage
from recordkit.core.errors import errors_about
from recordkit.core.sample import Defect, Sample
from recordkit.core.text import numbered_lines
from recordkit.layout import class_list, inventory
from recordkit.layout.inventory import Stated
from recordkit.layout.splits import default_split, split_in
from recordkit.parallel import Runner
from recordkit.sources.dataset import Category, Dataset, ReadOptions, new_sample
from recordkit.sources.finder import is_image_name
from recordkit.sources.listings import files_in
from recordkit.sources.masks import MaskImages
from recordkit.sources.source import Source
from recordkit.sources.split_folders import SplitFolders

VOC_CLASSES = "labelmap.txt"


class WrittenClassFolders(SplitFolders):
    def find(self, folder: str, files: storage.Listing) -> list[str]:
        return [folder] if _places(files, _stated(folder)) else []

    def read(self, path: str, options: ReadOptions, runner: Runner) -> Dataset:
        """The classes are numbered as they are in other people's folders."""
        files, stated = files_in(path), _stated(path)
        places = _places(files, stated)
        trained = {folder for split, folder in places.values() if split_in(split) == "train"}
        folders = sorted({folder for _, folder in places.values()}, key=lambda folder: (folder not in trained, folder))
        ids = {folder: label for label, folder in enumerate(folders)}
        splits: dict[str, list[Sample]] = defaultdict(list)
        for name, (split, folder) in sorted(places.items(), key=lambda entry: ids[entry[1][1]]):
            sample = Sample(name, label=ids[folder], annotation_file=path, image_file=files[name])
            splits[split or default_split(path)].append(sample)
        categories = [Category(label, stated.names.get(folder, folder)) for folder, label in ids.items()]
        return Dataset(path, dict(splits), categories, shift=1, task="classification", listings={path: files})


class WrittenMasks(MaskImages):
    def find(self, folder: str, files: storage.Listing) -> list[str]:
        stated = _stated(folder)
        is_whole = stated.format == "voc" or {own for _, own in _places(files, stated).values()} == {"images", "masks"}
        return [folder] if is_whole else []

    def read(self, path: str, options: ReadOptions, runner: Runner) -> Dataset:
        files, stated = files_in(path), _stated(path)
        dataset = Dataset(path, {}, _classes_of_masks(path, stated), 1, "segmentation", listings={path: files})
        photos = {storage.with_suffix(name, ""): name for name in files if is_image_name(name)}
        for split in stated.splits:
            if stated.format == "voc":
                listed = storage.join(path, f"ImageSets/Segmentation/{split}.txt")
                with errors_about(listed):
                    stems = [stem for _, stem in numbered_lines(storage.read_text(listed))]
                pairs = [(f"JPEGImages/{stem}", f"SegmentationClass/{stem}.png") for stem in stems]
            else:
                below = f"{split}/" if split else ""
                own = (photo for photo in photos if photo.startswith(f"{below}images/"))
                pairs = [(photo, f"{below}masks/{storage.name(photo)}.png") for photo in own]
            samples = dataset.splits.setdefault(split or default_split(path), [])
            for photo, mask in pairs:
                name = photos.get(photo, photo)
                sample = new_sample(storage.name(name), storage.join(path, mask), files.get(name), f"{name} is gone")
                sample.class_mask_file = files.get(mask)
                sample.defects += () if mask in files else (Defect("annotation-missing", "its mask image is gone"),)
                samples.append(sample)
        return dataset


def _stated(folder: str) -> Stated:
    return inventory.read(folder).dataset or Stated("", "")


def _places(files: storage.Listing, stated: Stated) -> dict[str, tuple[str, str]]:
    """The split and the folder of each image. It is empty if somebody has put images elsewhere since."""
    places = {name: ("", "", *name.split("/"))[-3:-1] for name in files if is_image_name(name)}
    is_as_stated = all(
        split in stated.splits and name.count("/") == 1 + bool(split) for name, (split, *_) in places.items()
    )
    return {name: (place[0], place[1]) for name, place in places.items()} if is_as_stated else {}


def _classes_of_masks(folder: str, stated: Stated) -> list[Category]:
    if stated.format != "voc":
        names = labels.names if (labels := class_list.read_beside(folder)) else {}
    elif storage.is_file(path := storage.join(folder, VOC_CLASSES)):
        with errors_about(path):
            lines = [line for _, line in numbered_lines(storage.read_text(path)) if not line.startswith("#")]
        # A line that only keeps a place is called by its id.
        names = {label: name for label, line in enumerate(lines) if (name := line.partition(":")[0]) != str(label)}
    else:
        names = {}
    return [Category(label, stated.names.get(name, name)) for label, name in names.items()]


WRITTEN: dict[str, Source] = {"classification": WrittenClassFolders(), "segmentation": WrittenMasks()}
"""By the task that is stated. The formats for boxes name their own splits and classes."""
