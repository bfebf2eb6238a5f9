"""Reading a folder of photos and mask images as a segmentation dataset."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

from recordkit import storage
from recordkit.core.errors import MissingFileError, errors_about
from recordkit.core.sample import Defect, Location, Sample
from recordkit.core.text import numbered_lines, quoted
from recordkit.layout.labelmap import is_background
from recordkit.layout.splits import TRAIN_AND_VAL, default_split, is_split_name, split_in, splits_by_folder
from recordkit.sources.dataset import Category, Dataset, ReadOptions, new_sample
from recordkit.sources.finder import ImageFinder, fold, image_stems
from recordkit.sources.listings import files_in
from recordkit.sources.masks import class_list
from recordkit.sources.masks.pairing import Pairing, pair, place_of
from recordkit.sources.splits import choose_split
from recordkit.sources.voc.classes import CLASSES

_LIST_FOLDER = re.compile(r"(.*/)?imagesets/segmentation|imagesets|splits?|lists?|annotations|\.")


def read(path: str, options: ReadOptions) -> Dataset:
    files = files_in(path)
    photos = files_in(options.images) if options.images else files
    photo_paths = {file.path for file in photos.values()} if options.images else set()
    own_names = [name for name, file in files.items() if file.path not in photo_paths]
    pairing = pair(own_names, photos if options.images else None)
    if not pairing.mask_of:
        raise MissingFileError(f"{path}: no image has a mask of the same name; name the images' folder with --images")
    dataset = Dataset(
        path, {}, [], shift=1, task="segmentation", listings={path: files, options.images or path: photos}
    )
    dataset.categories = _categories(files, dataset)
    samples = {name: _sample(name, photos, files, pairing) for name in pairing.photos}
    if lists := _lists(files, options.image_set, path):
        finder = ImageFinder(options.images or path, {name: photos[name] for name in pairing.photos})
        by_path = {photos[name].path: sample for name, sample in samples.items()}
        dataset.splits = {split: _listed(list_path, finder, by_path, dataset) for split, list_path in lists.items()}
        dataset.leave_out(samples.values(), f"as not in the lists {', '.join(lists)} (--image-set takes another)")
    else:
        if may_hold_boxes(files):  # As in VOC, where only some of the photos with boxes have masks too.
            dataset.leave_out((s for s in samples.values() if not s.class_mask_file), "as photos without a mask")
            samples = {name: sample for name, sample in samples.items() if sample.class_mask_file}
        dataset.splits = dict(_by_folder(samples, dataset))
    dataset.left_out |= {files[name].path: "as a second mask of a photo" for name in pairing.spare}
    for name in sorted(set(pairing.masks) - {*pairing.mask_of.values(), *pairing.spare}):
        dataset.defects.append((Location(files[name].path), Defect("annotation-orphan", "this mask has no image")))
    return dataset


def may_hold_boxes(files: Iterable[str]) -> bool:
    """Whether some file could be an annotation of another kind than a mask."""
    documents = [name for name in files if storage.suffix(name) in (".xml", ".json", ".txt", ".csv")]
    stems = image_stems(files) if documents else set()
    return any(
        storage.stem(name) in stems if storage.suffix(name) == ".txt" else not class_list.is_class_list(name)
        for name in documents
    )


def _sample(name: str, photos: storage.Listing, files: storage.Listing, pairing: Pairing) -> Sample:
    mask = files[pairing.mask_of[name]] if name in pairing.mask_of else None
    sample = new_sample(storage.name(name), (mask or photos[name]).path, photos[name], "")
    sample.class_mask_file = mask
    if mask is None:
        sample.defects = (Defect("annotation-missing", "no mask image has its name"),)
    return sample


def _categories(files: storage.Listing, dataset: Dataset) -> list[Category]:
    name = class_list.find(files)
    if name is None:
        return _voc_categories(files, dataset)
    try:
        categories = class_list.read(files[name].path)
    except ValueError as error:
        dataset.defects.append((Location(files[name].path), Defect("annotation-unreadable", str(error))))
        return []
    for first in categories[:1]:
        if not is_background(first.name):
            dataset.notes.append(
                f"By {files[name].path}, the pixel value {first.id} is the class {quoted(first.name)}."
            )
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
    texts = [n for n in files if storage.suffix(n) == ".txt" and _LIST_FOLDER.fullmatch(fold(storage.parent(n)))]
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
    with errors_about(path):
        lines = numbered_lines(storage.read_text(path))
    members, listed = {}, []
    for number, line in lines:
        if file := finder.find(line) or finder.find(line.split()[0]):
            members[file.path] = by_path[file.path]
            listed.append((number, file.path))
        elif not line.startswith("#"):
            members[line] = new_sample(line, path, None, f"line {number}: {finder.why_not(line)}")
    dataset.note_repeats(path, listed)
    return list(members.values())


def _by_folder(samples: Mapping[str, Sample], dataset: Dataset) -> dict[str, list[Sample]]:
    """A split without any mask, as test sets often are, is passed over."""
    split_of = splits_by_folder({place_of(name) for name in samples}, default_split(dataset.path))
    splits = defaultdict(list)
    for name, sample in samples.items():
        splits[split_of[place_of(name)]].append(sample)
    for split, members in list(splits.items()):
        if not any(sample.class_mask_file for sample in members):
            dataset.leave_out(splits.pop(split), f"as the split {split} has no masks")
    return splits
