"""Pascal VOC: a VOCdevkit year, Annotations beside JPEGImages, or XML files beside their images."""

from __future__ import annotations

import itertools
import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

from recordkit import storage
from recordkit.core.errors import MissingFileError, RecordkitError, UsageError
from recordkit.core.sample import Defect, Location, Sample, StoredFile
from recordkit.core.text import numbered_lines, quoted, some_of
from recordkit.layout.splits import default_split, is_split_name, split_folder, splits_by_folder
from recordkit.parallel import Runner
from recordkit.sources.dataset import Category, Dataset, ReadOptions, new_sample
from recordkit.sources.finder import ImageFinder, fold, is_image_name, is_photo, parts_of
from recordkit.sources.splits import batches, choose_split
from recordkit.sources.voc import voc_xml

CLASSES = (
    *("aeroplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat", "chair", "cow", "diningtable", "dog"),
    *("horse", "motorbike", "person", "pottedplant", "sheep", "sofa", "train", "tvmonitor"),
)
_ANNOTATION_FOLDERS = ("annotations", "annotation", "xml", "xmls", "labels")
_IMAGE_FOLDERS = ("jpegimages", "images", "image", "img", "imgs", "data")

Identity = Callable[[str], str]
"""Gives what an XML file and its image share: the path without the extension and the folders that tell them apart."""


def read(path: str, reading: ReadOptions, runner: Runner) -> Dataset:
    root, files = _find_root(path)
    xml_names = [name for name in files if storage.suffix(name) == ".xml"]
    if not xml_names:
        raise MissingFileError(f"{path}: no XML annotation is there")
    identity = _identity_among(xml_names, filter(is_image_name, {} if reading.images else files))
    finder = _image_finder(root, files, set(map(identity, xml_names)), identity, reading.images)
    tasks = batches([files[name].path for name in xml_names])
    parsed = [sample for batch in runner.map(_parse_files, tasks, "Reading XML") for sample in batch]
    dataset = Dataset(path, {}, _categories(sample for sample in parsed if sample))
    whole = {path: storage.walk(path)} if storage.contains(path, root) and root != path else {root: files}
    dataset.listings = whole | ({reading.images: finder.files} if reading.images else {})
    for name, sample in zip(xml_names, parsed, strict=True):
        if sample is None:
            dataset.left_out[files[name].path] = "as XML that is no VOC annotation"
    images: dict[str, list[str]] = defaultdict(list)
    for name in filter(is_image_name, finder.files):
        images[identity(name)].append(name)
    samples: dict[str, Sample] = {}
    annotated = set(map(identity, xml_names))
    folders = set(map(posixpath.dirname, annotated))
    # An image goes to an XML of another name only within its folder, or if its folder has no annotations at all.
    spoken_for = {
        finder.files[name].path: None if key in annotated else posixpath.dirname(key)
        for key, names in images.items()
        if posixpath.dirname(key) in folders
        for name in names
    }
    for name, annotation in zip(xml_names, parsed, strict=True):
        if annotation is not None:
            key = identity(name)
            sample = _with_image(annotation, files[name].path, key, images.get(key, []), finder, spoken_for)
            if reading.masks:
                sample.instance_map = files.get(f"SegmentationObject/{storage.stem(name)}.png")
            samples[name if key in samples else key] = sample
    taken = {sample.image_file.path for sample in samples.values() if sample.image_file}
    if samples and not taken:
        dataset.image_advice = _advice(root, finder.folder, [storage.stem(name) for name in xml_names[:20]])
    for key, names in images.items():
        for name in names:
            if finder.files[name].path not in taken:
                samples[name if key in samples else key] = _unannotated(name, finder.files[name])
    dataset.splits = _splits(samples, files, identity, reading.image_set, dataset)
    chosen = f"the image set {reading.image_set}" if reading.image_set else f"the lists {', '.join(dataset.splits)}"
    dataset.leave_out(samples.values(), f"as not in {chosen} (--image-set takes another)")
    return dataset


def _find_root(path: str) -> tuple[str, storage.Listing]:
    if not storage.is_folder(path):
        raise MissingFileError(f"{path}: no such folder")
    files = storage.walk(path)
    roots = dataset_roots(files)
    if len(roots) > 1:
        raise UsageError(f"{path} holds several VOC datasets; convert each into the same folder: {', '.join(roots)}")
    if roots and roots[0]:
        root = storage.join(path, roots[0])
        return root, storage.walk(root)
    if any(map(is_photo, files)):
        return path, files
    # Only the annotations were named. The images are beside them, but other annotations are not ours.
    root, below = path, ""
    while fold(name := storage.name(storage.absolute(root))) in _ANNOTATION_FOLDERS:
        root, below = storage.parent(root), f"{name}/{below}"
    entries = [(below + name, file) for name, file in files.items()]
    for folder in storage.list_folder(root) if below else ():
        if fold(folder) in (*_IMAGE_FOLDERS, "imagesets") and storage.is_folder(beside := storage.join(root, folder)):
            entries += [(f"{folder}/{name}", file) for name, file in storage.walk(beside).items()]
    return root, storage.Listing(entries, (below + name for name in files.hidden))


def dataset_roots(files: Iterable[str]) -> list[str]:
    """The folders that hold an Annotations folder, unless they are the splits of one dataset."""
    roots = {
        before.strip("/")
        for name in files
        if storage.suffix(name) == ".xml"
        for before, found, _ in [f"/{name}".partition("/Annotations/")]
        if found
    }
    return sorted({"" if split_folder(f"{root}/") == root else root for root in roots})


def _image_finder(
    root: str, files: storage.Listing, annotated: set[str], identity: Identity, chosen: str | None
) -> ImageFinder:
    """An image with an XML of its own is a photo wherever it lies. Of the others, those in JPEGImages come first."""
    if chosen is not None:
        return ImageFinder(chosen)
    photos = list(filter(is_photo, files))
    usual = {name for name in photos if fold(name).startswith("jpegimages/")} or set(photos)
    unpaired = annotated - set(map(identity, usual))
    usual.update(name for name in filter(is_image_name, files) if unpaired and identity(name) in unpaired)
    return ImageFinder(root, {name: files[name] for name in usual})


def _identity_among(xml_names: Iterable[str], image_names: Iterable[str]) -> Identity:
    """A folder named like one for images tells them apart only if it holds no XML file, and the other way round."""

    def folder_names(paths: Iterable[str]) -> set[str]:
        return {name for folder in {path.rpartition("/")[0] for path in paths} for name in fold(folder).split("/")}

    telling = set(_ANNOTATION_FOLDERS).difference(folder_names(image_names))
    telling |= set(_IMAGE_FOLDERS).difference(folder_names(xml_names))

    def identity(name: str) -> str:
        *folders, last = fold(storage.with_suffix(name, "")).split("/")
        return "/".join([*(split_folder(f"{folder}/") or folder for folder in folders if folder not in telling), last])

    return identity


def _parse_files(paths: Sequence[str]) -> list[Sample | None]:
    samples: list[Sample | None] = []
    for path in paths:
        try:
            samples.append(voc_xml.parse(storage.read_text(path, voc_xml.declared_encoding)))
        except voc_xml.NotVocError:
            samples.append(None)
        except (MissingFileError, ValueError) as error:
            samples.append(Sample(defects=(Defect("annotation-unreadable", str(error)),)))
    return samples


def _with_image(
    annotation: Sample,
    path: str,
    identity: str,
    namesakes: list[str],
    finder: ImageFinder,
    spoken_for: Mapping[str, str | None],
) -> Sample:
    """The image that shares the XML's name wins over `<filename>`, which goes stale when files are copied."""
    stem, said = storage.stem(path), annotation.name
    named = finder.find(said) if said else None
    twins = [finder.files[name] for name in namesakes]
    twins = [file for file in twins if storage.parent(file.path) == storage.parent(path)] or twins
    twin = named if named in twins else twins[0] if len(twins) == 1 else None
    # Failing that, either name is looked for as if it lay in the XML's own folder, so that no split lends an image.
    folder, parts = posixpath.dirname(identity), parts_of(said or "")
    guesses = (finder.find(posixpath.join(folder, name)) for name in (stem, *parts[-1:]))
    others = itertools.chain(guesses, [named] if len(parts) > 1 else [])
    image = twin or next((file for file in others if file and spoken_for.get(file.path, folder) == folder), None)
    name = storage.name(image.path) if image else said or stem
    sample = new_sample(name, path, image, "" if image else finder.why_not(name))
    if image and named and storage.stem(named.path) != storage.stem(image.path):
        message = f"<filename> says {quoted(said)}; {sample.name}, which shares the XML's name, is used"
        sample.defects += (Defect("annotation-misnamed", message),)
    sample.defects += annotation.defects
    sample.objects, sample.width, sample.height = annotation.objects, annotation.width, annotation.height
    sample.in_pixels = True
    return sample


def _unannotated(name: str, image: StoredFile) -> Sample:
    sample = new_sample(storage.name(name), image.path, image, "")
    sample.defects = (Defect("annotation-missing", f"there is no {storage.stem(name)}.xml"),)
    return sample


def _advice(root: str, searched: str, stems: list[str]) -> str:
    for folder in (root, *(storage.join(storage.parent(root), name) for name in ("JPEGImages", "images"))):
        if found := next(filter(None, map(ImageFinder(folder).find, stems)), None):
            where = storage.parent(found.path)
            return f"The images are not in {searched!r}. They seem to be in {where}; use --images {where}."
    return f"The images are not in {searched!r}. Name their folder with --images."


def _categories(samples: Iterable[Sample]) -> list[Category]:
    names = {thing.name for sample in samples for thing in sample.objects or () if thing.name}
    return [Category(None, name) for name in sorted(names)]


def usual_ids(names: Iterable[str]) -> dict[str, int]:
    """VOC's own ids, if these are VOC's classes. A set that merely has a "person" among others is numbered afresh."""
    present = set(names)
    is_voc = present <= set(CLASSES) or present >= set(CLASSES)
    return {name: label for label, name in enumerate(CLASSES, 1) if is_voc and name in present}


def _splits(
    samples: dict[str, Sample],
    files: Mapping[str, StoredFile],
    identity: Identity,
    image_set: str | None,
    dataset: Dataset,
) -> dict[str, list[Sample]]:
    lists = {
        storage.stem(name): file.path
        for name, file in files.items()
        if fold(storage.parent(name)) in ("imagesets", "imagesets/main") and storage.suffix(name) == ".txt"
    }
    if lists and image_set:
        chosen = choose_split(lists, image_set, dataset.path)
    else:
        chosen = {name: path for name, path in lists.items() if is_split_name(name)} or (
            lists if len(lists) == 1 else {}
        )
        if "trainval" in lists and chosen and not any(fold(name).startswith("train") for name in chosen):
            message = "there is no list train; --image-set trainval converts the training images"
            dataset.defects.append((Location(dataset.path), Defect("split-missing", message)))
    if not chosen:
        if lists:
            known = some_of(lists, len(lists))
            dataset.notes.append(f"No list is train, val or test, so every XML is taken; --image-set takes {known}.")
        by_folder: dict[str, list[Sample]] = defaultdict(list)
        for key, split in splits_by_folder(samples, default_split(dataset.path)).items():
            by_folder[split].append(samples[key])
        return choose_split(by_folder, image_set, dataset.path)
    by_ending: dict[str, list[str]] = defaultdict(list)
    for key in samples:
        for ending in _endings(key):
            by_ending[ending].append(key)
    return {name: _listed(path, samples, by_ending, identity) for name, path in chosen.items()}


def _endings(key: str) -> list[str]:
    parts = key.split("/")
    return ["/".join(parts[depth:]) for depth in range(len(parts))]


def _listed(
    path: str, samples: Mapping[str, Sample], by_ending: Mapping[str, list[str]], identity: Identity
) -> list[Sample]:
    try:
        rows = [(number, line, line.rsplit(None, 1)) for number, line in numbered_lines(storage.read_text(path))]
    except ValueError as error:
        raise RecordkitError(f"{path}: {error}") from None
    # A class's list holds the whole set, with -1 after the images that lack the class.
    has_flags = all(len(fields) == 2 and fields[1] in ("-1", "0", "1") for _, _, fields in rows)
    members: dict[str, Sample] = {}
    folders = {ending.partition("/")[0] for ending in by_ending if "/" in ending}
    for number, line, fields in rows:
        if has_flags and fields[1] == "-1":
            continue
        entry = "/".join(parts_of(fields[0] if has_flags else line))
        key = identity(entry if is_image_name(entry) or storage.suffix(entry) == ".xml" else f"{entry}.xml")
        matches = [key] if key in samples else by_ending.get(key, [])
        if len(matches) > 1:  # The same name in several folders: only the folder of the list's own split can be meant.
            matches = [match for match in matches if split_folder(match) == fold(storage.stem(path))] or matches
        elif (
            not matches
        ):  # A longer path, perhaps of another machine, unless it leads through a folder of this dataset.
            endings = itertools.pairwise(_endings(key))
            matches = [end for before, end in endings if end in samples and before.partition("/")[0] not in folders][:1]
        if len(matches) == 1:
            members[matches[0]] = samples[matches[0]]
        else:
            problem = f"could be any of {some_of(matches, len(matches), 3)}" if matches else "has no image and no XML"
            members[key] = new_sample(entry, path, None, f"line {number}: {quoted(entry)} {problem}")
    return list(members.values())
