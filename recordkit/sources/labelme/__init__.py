"""labelme, which saves a JSON file for each image."""

from __future__ import annotations

import functools
import posixpath
import re
from collections import Counter
from collections.abc import Mapping, Sequence

from recordkit import storage
from recordkit.core.sample import Defect, Sample, StoredFile
from recordkit.core.text import quoted
from recordkit.images.probe import IMAGE_SUFFIXES
from recordkit.layout.splits import divide_by_folder
from recordkit.parallel import Runner
from recordkit.sources import shapes
from recordkit.sources.dataset import Category, Dataset, ReadOptions, unannotated
from recordkit.sources.finder import ImageFinder, is_photo, parts_of
from recordkit.sources.image_folders import advice_on_images
from recordkit.sources.labelme import document
from recordkit.sources.labelme.document import IGNORE, Document
from recordkit.sources.listings import files_in
from recordkit.sources.parts import map_each
from recordkit.sources.source import Source, start_of

# `imageData` may come first, and be longer than what is looked at.
_KEY = re.compile(rb'"shapes"\s*:\s*\[|"imageData"\s*:')
_MOST_TRIED = 50
_FILES_PER_TASK = 100


class Labelme(Source):
    name = "labelme"
    title = "labelme"
    has_outlines = True
    suffixes = (".json",)
    notices = frozenset({"annotation-unreadable", "annotation-missing", "annotation-misnamed"})
    makes_up_class_ids = True
    is_last_resort = True
    how_to_choose = "name the folder of its JSON files alone to read it"

    def recognises(self, file: StoredFile) -> bool:
        start = start_of(file)
        return _KEY.search(start) is not None and not re.search(rb'"(images|annotations|tracks)"\s*:\s*\[', start)

    def find(self, folder: str, files: storage.Listing) -> list[str]:
        documents = list(files.ending_in(".json").values())
        return [folder] if any(map(self.recognises, documents[:: len(documents) // _MOST_TRIED + 1])) else []

    def read(self, path: str, options: ReadOptions, runner: Runner) -> Dataset:
        """`path` is a folder, or one JSON file."""
        one_file = storage.stat(path)
        root = storage.parent(path) if one_file else path
        files = files_in(root)
        stored = {storage.name(path): one_file} if one_file else files.ending_in(".json")
        paths = [file.path for file in stored.values()]
        parsed = map_each(runner, functools.partial(document.read, options), paths, "Reading JSON", _FILES_PER_TASK)
        documents = {name: found for name, found in zip(stored, parsed, strict=True) if found}
        photos = files_in(options.images) if options.images else files
        finder = ImageFinder(options.images or root, photos.ending_in(*IMAGE_SUFFIXES))
        dataset = Dataset(path, {}, [], listings={} if one_file else {root: files, finder.folder: photos})
        samples = {name: _with_image(name, stored[name], d.sample, finder, dataset) for name, d in documents.items()}
        if not any(sample.image_file for sample in samples.values()):
            dataset.image_advice = advice_on_images(finder.folder)
        _settle_classes(dataset, list(documents.values()), options)
        if not one_file:
            samples |= _unannotated(samples, finder, dataset)
        dataset.splits = divide_by_folder(samples, root)
        return dataset


def _with_image(name: str, file: StoredFile, sample: Sample, finder: ImageFinder, dataset: Dataset) -> Sample:
    """`imageData` wins, as it does in labelme. Next comes the image that shares the JSON's name, as in VOC."""
    said, stem = sample.name or "", storage.stem(name)
    named = finder.files.get(posixpath.normpath(posixpath.join(posixpath.dirname(name), *parts_of(said))))
    image = named
    if named is None or storage.stem(named.path) != stem:
        image = finder.find(storage.with_suffix(name, "")) or named or (finder.find(said) if said else None)
    sample.annotation_file = file.path
    if sample.image_format:
        sample.image_file = file
        sample.name = storage.name(image.path) if image else f"{stem}.{sample.image_format.replace('jpeg', 'jpg')}"
        if image:
            dataset.left_out[image.path] = "as the JSON of the same name holds the image itself"
    elif image:
        sample.image_file, sample.name = image, storage.name(image.path)
        sample.image_format = storage.suffix(image.path)[1:]
        if named and named != image:
            message = f"imagePath says {quoted(said)}; {sample.name}, which shares the JSON's name, is used"
            sample.defects += (Defect("annotation-misnamed", message),)
    else:
        sample.name = said or stem
        if sample.objects is not None:
            sample.defects += (Defect("image-missing", finder.why_not(sample.name)),)
    return sample


def _settle_classes(dataset: Dataset, documents: Sequence[Document], options: ReadOptions) -> None:
    """The flags of whole images are the classes if there is nothing else, or if classification is asked for."""
    left_out: shapes.LeftOut = Counter()
    for found in documents:
        left_out.update(found.left_out)
    things = [thing for found in documents for thing in found.sample.objects or ()]
    tagged = [(d.sample, [name for name, is_set in d.flags.items() if is_set and name != IGNORE]) for d in documents]
    flags = sum(len(tags) for _, tags in tagged)
    if flags and (options.task == "classification" or not (options.task or things)):
        names = sorted({name for found in documents for name in found.flags} - {IGNORE})
        left_out["flag", "after an image's first"] = shapes.classify(dataset, tagged, names)
        left_out["object", ""] = len(things)
    else:
        dataset.categories = [Category(None, name) for name in sorted({t.name for t in things if t.name} - {IGNORE})]
        left_out["flag", "of whole images"] = flags
    shapes.note_left_out(dataset, left_out)


def _unannotated(samples: Mapping[str, Sample], finder: ImageFinder, dataset: Dataset) -> dict[str, Sample]:
    """The images without a JSON in those folders in which other images have one."""
    taken = {sample.image_file.path for sample in samples.values() if sample.image_file} | set(dataset.left_out)
    folders = set(map(storage.parent, taken))
    return {
        name: unannotated(file, f"there is no {storage.stem(name)}.json")
        for name, file in finder.files.items()
        if is_photo(name) and file.path not in taken and storage.parent(file.path) in folders
    }


LABELME = Labelme()
