"""Images with mask images, whose pixels are class ids."""

from __future__ import annotations

import re
from collections.abc import Mapping

from msgspec.structs import replace

from recordkit import storage
from recordkit.core.errors import MissingFileError
from recordkit.core.sample import Sample, StoredFile
from recordkit.core.text import quoted
from recordkit.layout.labelmap import is_background
from recordkit.layout.splits import TRAIN_AND_VAL, choose_split, divide_by_folder, is_split_name, split_in
from recordkit.parallel import Runner
from recordkit.schemas.schema import Task
from recordkit.sources.dataset import Category, Dataset, ReadOptions, new_sample, unannotated
from recordkit.sources.finder import ImageFinder, fold, image_stems
from recordkit.sources.listings import files_in
from recordkit.sources.masks import class_list
from recordkit.sources.masks.pairing import pair, place_of
from recordkit.sources.source import Source
from recordkit.sources.voc.classes import CLASSES

_LIST_FOLDER = re.compile(r"(.*/)?imagesets/segmentation|imagesets|splits?|lists?|annotations|\.")


class MaskImages(Source):
    name = "masks"
    title = "mask-image"
    notices = frozenset({"annotation-unreadable", "annotation-missing", "annotation-orphan"})
    is_last_resort = True
    fallback_for = "segmentation"
    how_to_choose = "`--task segmentation` reads it"

    def comes_first(self, files: storage.Listing, task: Task | None) -> bool:
        return task == "segmentation" or not _may_hold_boxes(files)

    def find(self, folder: str, files: storage.Listing) -> list[str]:
        return [folder] if pair(files).is_convincing else []

    def read(self, path: str, options: ReadOptions, runner: Runner) -> Dataset:
        files = files_in(path)
        photos = files_in(options.images) if options.images else files
        photo_paths = {file.path for file in photos.values()} if options.images else set()
        own_names = [name for name, file in files.items() if file.path not in photo_paths]
        pairing = pair(own_names, photos if options.images else None)
        if not pairing.mask_of:
            raise MissingFileError(
                f"{path}: no image has a mask of the same name; name the images' folder with --images"
            )
        dataset = Dataset(
            path, {}, [], shift=1, task="segmentation", listings={path: files, options.images or path: photos}
        )
        dataset.categories = _categories(files, dataset)
        samples = {name: _sample(photos[name], files.get(pairing.mask_of.get(name, ""))) for name in pairing.photos}
        if lists := _lists(files, options.image_set, path):
            finder = ImageFinder(options.images or path, {name: photos[name] for name in pairing.photos})
            by_path = {photos[name].path: sample for name, sample in samples.items()}
            dataset.splits = {split: _listed(list_path, finder, by_path, dataset) for split, list_path in lists.items()}
            dataset.leave_out(samples.values(), f"as not in the lists {', '.join(lists)} (--image-set takes another)")
        else:
            if _may_hold_boxes(files):  # As in VOC, where only some of the photos with boxes have masks too.
                dataset.leave_out((s for s in samples.values() if not s.class_mask_file), "as photos without a mask")
                samples = {name: sample for name, sample in samples.items() if sample.class_mask_file}
            dataset.splits = divide_by_folder(samples, path, place_of)
            for split, members in list(dataset.splits.items()):
                if not any(sample.class_mask_file for sample in members):  # As test sets often are.
                    dataset.leave_out(dataset.splits.pop(split), f"as the split {split} has no masks")
        dataset.left_out |= {files[name].path: "as a second mask of a photo" for name in pairing.spare}
        for name in sorted(set(pairing.masks) - {*pairing.mask_of.values(), *pairing.spare}):
            dataset.add_defect(files[name].path, "annotation-orphan", "this mask has no image")
        return dataset


def _may_hold_boxes(files: storage.Listing) -> bool:
    """Whether some file could be an annotation of another kind than a mask."""
    documents = files.ending_in(".xml", ".json", ".txt", ".csv")
    stems = image_stems(files) if documents else set()
    return any(
        storage.stem(name) in stems if storage.suffix(name) == ".txt" else not class_list.is_class_list(name)
        for name in documents
    )


def _sample(photo: StoredFile, mask: StoredFile | None) -> Sample:
    if mask is None:
        return unannotated(photo, "no mask image has its name")
    return replace(new_sample(storage.name(photo.path), mask.path, photo, ""), class_mask_file=mask)


def _categories(files: storage.Listing, dataset: Dataset) -> list[Category]:
    name = class_list.find(files)
    if name is None:
        return _voc_categories(files, dataset)
    try:
        categories = class_list.read(files[name].path)
    except ValueError as error:
        dataset.add_defect(files[name].path, "annotation-unreadable", str(error))
        return []
    if categories and not is_background((first := categories[0]).name):
        dataset.notes.append(f"By {files[name].path}, the pixel value {first.id} is the class {quoted(first.name)}.")
    return categories


def _voc_categories(files: storage.Listing, dataset: Dataset) -> list[Category]:
    """Pascal VOC itself comes without a list of its classes. It is known by the names of its masks."""
    masks = [name for name in files if "SegmentationClass/" in name]
    if masks and all(re.fullmatch(r"20(0[7-9]|1[0-2])_\d{6}", storage.stem(name)) for name in masks):
        dataset.notes.append("The masks are named like those of Pascal VOC, so its class names are used.")
        return [Category(label, name) for label, name in enumerate(("background", *CLASSES))]
    return []


def _lists(files: storage.Listing, image_set: str | None, path: str) -> dict[str, str]:
    """The path of the list of each split that is to be read."""
    texts = [name for name in files.ending_in(".txt") if _LIST_FOLDER.fullmatch(fold(storage.parent(name)))]
    voc_lists = [name for name in texts if "imagesets/segmentation/" in fold(name)]
    lists = {storage.stem(name): files[name].path for name in voc_lists or texts}
    chosen = {name: list_path for name, list_path in lists.items() if is_split_name(name)}
    if TRAIN_AND_VAL in lists and not {"train", "val"} & set(map(split_in, chosen)):
        chosen[TRAIN_AND_VAL] = lists[TRAIN_AND_VAL]
    if image_set and (chosen or voc_lists):
        return choose_split(lists, image_set, path)
    if not chosen and len(voc_lists) == 1:  # CVAT calls it `default`.
        return {"train" if name == "default" else name: list_path for name, list_path in lists.items()}
    return chosen


def _listed(path: str, finder: ImageFinder, by_path: Mapping[str, Sample], dataset: Dataset) -> list[Sample]:
    """A line names a photo, and may go on with its mask or with labels."""
    members, listed = {}, []
    for number, line in storage.read_lines(path):
        if file := finder.find(line) or finder.find(line.split()[0]):
            members[file.path] = by_path[file.path]
            listed.append((number, file.path))
        elif not line.startswith("#"):
            members[line] = new_sample(line, path, None, f"line {number}: {finder.why_not(line)}")
    dataset.note_repeats(path, listed)
    return list(members.values())


MASK_IMAGES = MaskImages()
