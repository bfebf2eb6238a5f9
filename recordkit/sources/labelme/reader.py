"""Reading a folder of labelme files, and finding the image of each."""

from __future__ import annotations

import functools
import posixpath
from collections import Counter
from collections.abc import Mapping, Sequence

from recordkit import storage
from recordkit.core.errors import MissingFileError
from recordkit.core.sample import Defect, Sample, StoredFile
from recordkit.core.text import quoted
from recordkit.layout.splits import default_split, splits_by_folder
from recordkit.parallel import Runner
from recordkit.sources import shapes
from recordkit.sources.dataset import Category, Dataset, ReadOptions, new_sample
from recordkit.sources.finder import ImageFinder, is_image_name, is_photo, parts_of
from recordkit.sources.image_folders import advice_on_images
from recordkit.sources.labelme import document
from recordkit.sources.labelme.document import IGNORE, Document
from recordkit.sources.listings import files_in
from recordkit.sources.parts import batches

_FILES_PER_TASK = 100


def read(path: str, options: ReadOptions, runner: Runner) -> Dataset:
    """`path` is a folder, or one JSON file."""
    one_file = storage.stat(path)
    root = storage.parent(path) if one_file else path
    files = files_in(root)
    names = [storage.name(path)] if one_file else [name for name in files if storage.suffix(name) == ".json"]
    stored = {name: one_file or files[name] for name in names}
    tasks = batches([file.path for file in stored.values()], _FILES_PER_TASK)
    parsed = [
        one for some in runner.map(functools.partial(_parse_files, options), tasks, "Reading JSON") for one in some
    ]
    documents = {name: found for name, found in zip(names, parsed, strict=True) if found}
    photos = files_in(options.images) if options.images else files
    finder = ImageFinder(options.images or root, {name: file for name, file in photos.items() if is_image_name(name)})
    dataset = Dataset(path, {}, [], listings={} if one_file else {root: files, finder.folder: photos})
    samples = {
        name: _with_image(name, stored[name], found.sample, finder, dataset) for name, found in documents.items()
    }
    if not any(sample.image_file for sample in samples.values()):
        dataset.image_advice = advice_on_images(finder.folder)
    _settle_classes(dataset, list(documents.values()), options)
    if not one_file:
        samples |= _unannotated(samples, finder, dataset)
    for name, split in splits_by_folder(samples, default_split(root)).items():
        dataset.splits.setdefault(split, []).append(samples[name])
    return dataset


def _parse_files(options: ReadOptions, paths: Sequence[str]) -> list[Document | None]:
    documents = []
    for path in paths:
        try:
            documents.append(document.parse(storage.read_text(path), options))
        except (MissingFileError, ValueError) as error:
            documents.append(document.unreadable(error))
    return documents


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
    folders, found = set(map(storage.parent, taken)), {}
    for name, file in finder.files.items():
        if is_photo(name) and file.path not in taken and storage.parent(file.path) in folders:
            found[name] = new_sample(storage.name(name), file.path, file, "")
            found[name].defects = (Defect("annotation-missing", f"there is no {storage.stem(name)}.json"),)
    return found
