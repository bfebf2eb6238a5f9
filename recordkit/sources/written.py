"""Class folders and mask images that recordkit wrote. Their inventory says what they are, so nothing is guessed."""

from __future__ import annotations

from recordkit import storage
from recordkit.core.sample import Defect
from recordkit.layout import class_list, inventory
from recordkit.layout.inventory import Stated
from recordkit.layout.splits import default_split
from recordkit.parallel import Runner
from recordkit.sources.class_folders import Place, SplitFolders, images_by_folder, in_class_folders
from recordkit.sources.dataset import Category, Dataset, ReadOptions, new_sample
from recordkit.sources.finder import is_image_name
from recordkit.sources.listings import files_in
from recordkit.sources.masks import MaskImages
from recordkit.sources.source import Source

VOC_CLASSES = "labelmap.txt"


class WrittenClassFolders(SplitFolders):
    def find(self, folder: str, files: storage.Listing) -> list[str]:
        return [folder] if _places(files, _stated(folder)) else []

    def read(self, path: str, options: ReadOptions, runner: Runner) -> Dataset:
        """The classes are numbered as they are in other people's folders."""
        files, stated = files_in(path), _stated(path)
        places = {
            folder: Place(split or default_split(path), name)
            for folder, (split, name) in _places(files, stated).items()
        }
        dataset = in_class_folders(path, images_by_folder(files), places)
        dataset.categories = [Category(own.id, stated.names.get(own.name, own.name)) for own in dataset.categories]
        return dataset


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
                listed = storage.read_lines(storage.join(path, f"ImageSets/Segmentation/{split}.txt"))
                pairs = [(f"JPEGImages/{stem}", f"SegmentationClass/{stem}.png") for _, stem in listed]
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


def _places(files: storage.Listing, stated: Stated) -> dict[str, Place]:
    """The split and the name of each folder of images. It is empty if somebody has put images elsewhere since."""
    folders = dict.fromkeys(name.rpartition("/")[0] for name in files if is_image_name(name))
    places = {folder: Place(*folder.rpartition("/")[::2]) for folder in folders}
    return places if all(name and split in stated.splits for split, name in places.values()) else {}


def _classes_of_masks(folder: str, stated: Stated) -> list[Category]:
    if stated.format != "voc":
        names = labels.names if (labels := class_list.read_beside(folder)) else {}
    elif storage.is_file(path := storage.join(folder, VOC_CLASSES)):
        lines = [line for _, line in storage.read_lines(path) if not line.startswith("#")]
        # A line that only keeps a place is called by its id.
        names = {label: name for label, line in enumerate(lines) if (name := line.partition(":")[0]) != str(label)}
    else:
        names = {}
    return [Category(label, stated.names.get(name, name)) for label, name in names.items()]


WRITTEN: dict[str, Source] = {"classification": WrittenClassFolders(), "segmentation": WrittenMasks()}
"""By the task that is stated. The formats for boxes name their own splits and classes."""
