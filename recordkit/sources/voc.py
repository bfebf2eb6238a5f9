"""Pascal VOC: a VOCdevkit year, Annotations beside JPEGImages, or XML files beside their images."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from recordkit import storage
from recordkit.core.errors import MissingFileError, RecordkitError, UsageError
from recordkit.core.findings import Location
from recordkit.core.sample import Defect, Sample, StoredFile
from recordkit.core.text import numbered_lines, plural, quoted, some_of
from recordkit.parallel import Runner
from recordkit.sources import voc_xml
from recordkit.sources.finder import ImageFinder, fold, is_image_name, is_photo, parts_of
from recordkit.sources.source import Category, Reading, Source, new_sample
from recordkit.sources.splits import batches, choose_split, default_split, is_split_name, split_folder

CLASSES = (
    *("aeroplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat", "chair", "cow", "diningtable", "dog"),
    *("horse", "motorbike", "person", "pottedplant", "sheep", "sofa", "train", "tvmonitor"),
)
_ANNOTATION_FOLDERS = ("annotations", "annotation", "xml", "xmls", "labels")
_IMAGE_FOLDERS = ("jpegimages", "images", "image", "img", "imgs", "data")


def read(path: str, reading: Reading, runner: Runner) -> Source:
    root, files = _find_root(path)
    xml_names = [name for name in files if storage.suffix(name) == ".xml"]
    if not xml_names:
        raise MissingFileError(f"{path}: no XML annotation is there")
    finder = _image_finder(root, files, reading.images)
    tasks = batches([files[name].path for name in xml_names])
    parsed = [sample for batch in runner.map(_parse_files, tasks, "Reading XML") for sample in batch]
    source = Source(path, {}, _categories(sample for sample in parsed if sample))
    if foreign := [name for name, sample in zip(xml_names, parsed, strict=True) if sample is None]:
        source.notes.append(f"Not VOC annotations, and passed over: {some_of(foreign, len(foreign))}.")
    images: dict[str, list[str]] = defaultdict(list)
    for name in filter(is_image_name, finder.files):
        images[_identity(name)].append(name)
    samples: dict[str, Sample] = {}
    spoken_for = {finder.files[image].path for name in xml_names for image in images.get(_identity(name), ())}
    for name, annotation in zip(xml_names, parsed, strict=True):
        if annotation is not None:
            key = _identity(name)
            sample = _with_image(annotation, files[name].path, images.get(key, []), finder, spoken_for)
            if reading.masks and (instances := files.get(f"SegmentationObject/{storage.stem(name)}.png")):
                sample.instance_map = instances.path
            samples[name if key in samples else key] = sample
    taken = {sample.image_file.path for sample in samples.values() if sample.image_file}
    if samples and not taken:
        source.image_advice = _advice(root, finder.folder, [storage.stem(name) for name in xml_names[:20]])
    for key, names in images.items():
        for name in names:
            if finder.files[name].path not in taken:
                samples[name if key in samples else key] = _unannotated(name, finder.files[name])
    source.splits = _splits(samples, files, reading.image_set, source)
    return source


def _find_root(path: str) -> tuple[str, dict[str, StoredFile]]:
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
    files = {below + name: file for name, file in files.items()}
    for folder in storage.list_folder(root) if below else ():
        if fold(folder) in (*_IMAGE_FOLDERS, "imagesets") and storage.is_folder(beside := storage.join(root, folder)):
            files |= {f"{folder}/{name}": file for name, file in storage.walk(beside).items()}
    return root, files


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


def _image_finder(root: str, files: Mapping[str, StoredFile], chosen: str | None) -> ImageFinder:
    if chosen is not None:
        return ImageFinder(chosen)
    images = {name: file for name, file in files.items() if is_photo(name)}
    usual = {name: file for name, file in images.items() if fold(name).startswith("jpegimages/")}
    return ImageFinder(root, usual or images)


def _identity(name: str) -> str:
    """What an XML file and its image share: the path without the extension and the folders that tell them apart."""
    *folders, last = fold(storage.with_suffix(name, "")).split("/")
    kept = (
        split_folder(f"{folder}/") or folder for folder in folders if folder not in _ANNOTATION_FOLDERS + _IMAGE_FOLDERS
    )
    return "/".join([*kept, last])


def _parse_files(paths: Sequence[str]) -> list[Sample | None]:
    samples: list[Sample | None] = []
    for path in paths:
        try:
            samples.append(voc_xml.parse(storage.read_text(path, voc_xml.declared_encoding)))
        except voc_xml.NotVocError:
            samples.append(None)
        except ValueError as error:
            samples.append(Sample(defects=(Defect("annotation-unreadable", str(error)),)))
    return samples


def _with_image(
    annotation: Sample, path: str, namesakes: list[str], finder: ImageFinder, spoken_for: set[str]
) -> Sample:
    """The image that shares the XML's name wins over `<filename>`, which goes stale when files are copied."""
    stem, said = storage.stem(path), annotation.name
    named = finder.find(said) if said else None
    twins = [finder.files[name] for name in namesakes]
    twin = named if named in twins else twins[0] if len(twins) == 1 else None
    others = (file for file in (finder.find(stem), named) if file and file.path not in spoken_for)
    image = twin or next(others, None)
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
    samples: dict[str, Sample], files: Mapping[str, StoredFile], image_set: str | None, source: Source
) -> dict[str, list[Sample]]:
    lists = {
        storage.stem(name): file.path
        for name, file in files.items()
        if fold(storage.parent(name)) in ("imagesets", "imagesets/main") and storage.suffix(name) == ".txt"
    }
    if lists and image_set:
        chosen = choose_split(lists, image_set, source.path)
    else:
        chosen = {name: path for name, path in lists.items() if is_split_name(name)} or (
            lists if len(lists) == 1 else {}
        )
        if "trainval" in lists and chosen and not any(fold(name).startswith("train") for name in chosen):
            message = "there is no list train; --image-set trainval converts the training images"
            source.defects.append((Location(source.path), Defect("split-missing", message)))
    if not chosen:
        if lists:
            known = some_of(lists, len(lists))
            source.notes.append(f"No list is train, val or test, so every XML is taken; --image-set takes {known}.")
        by_folder: dict[str, list[Sample]] = defaultdict(list)
        usual = default_split(source.path)
        for key, sample in samples.items():
            by_folder[split_folder(key) or usual].append(sample)
        return choose_split(by_folder, image_set, source.path)
    by_stem = {storage.name(key): sample for key, sample in samples.items()}
    splits = {name: _listed(path, samples, by_stem) for name, path in chosen.items()}
    listed = {id(sample) for members in splits.values() for sample in members}
    if not image_set and (rest := sum(s.objects is not None and id(s) not in listed for s in samples.values())):
        source.notes.append(
            f"{plural(rest, 'annotated image')} in none of the lists {', '.join(chosen)} "
            "left out; --image-set takes another list."
        )
    return splits


def _listed(path: str, samples: Mapping[str, Sample], by_stem: Mapping[str, Sample]) -> list[Sample]:
    try:
        rows = [(number, line, line.rsplit(None, 1)) for number, line in numbered_lines(storage.read_text(path))]
    except ValueError as error:
        raise RecordkitError(f"{path}: {error}") from None
    # A class's list holds the whole set, with -1 after the images that lack the class.
    has_flags = all(len(fields) == 2 and fields[1] in ("-1", "0", "1") for _, _, fields in rows)
    members: dict[str, Sample] = {}
    for number, line, fields in rows:
        if has_flags and fields[1] == "-1":
            continue
        entry = "/".join(parts_of(fields[0] if has_flags else line))
        key = _identity(entry if is_image_name(entry) or storage.suffix(entry) == ".xml" else f"{entry}.xml")
        absent = f"line {number}: {quoted(entry)} has neither an image nor an annotation"
        members[key] = samples.get(key) or by_stem.get(storage.name(key)) or new_sample(entry, path, None, absent)
    return list(members.values())
