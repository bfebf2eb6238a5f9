"""YOLO: one text file for each image, with a row for each box or polygon."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import msgspec

from recordkit import storage
from recordkit.core.errors import MissingFileError, RecordkitError
from recordkit.core.findings import Location
from recordkit.core.sample import Defect, Object, Outline, Sample, StoredFile
from recordkit.core.text import numbered_lines, plural, quoted
from recordkit.formats import naming
from recordkit.parallel import Runner
from recordkit.sources import yolo_config, yolo_layout
from recordkit.sources.finder import ImageFinder, fold, is_image_name, is_photo
from recordkit.sources.source import Category, Reading, Source, add_unreadable, new_sample, number
from recordkit.sources.splits import batches, choose_split, default_split, split_folder
from recordkit.sources.yolo_config import Config

_IMAGE_FOLDERS = ("images", "jpegimages")
_LABEL_FOLDERS = ("labels", "Labels", "annotations", "Annotations")
_NOT_LABELS = ("readme", "license", "notes", "requirements")


class _Labels:
    """Finds the label file of an image, listing each folder once."""

    def __init__(self) -> None:
        self.unclaimed: dict[str, None] = {}
        self._folders: dict[str, dict[str, str]] = {}

    def claim(self, image: str) -> str | None:
        stem = storage.stem(image)
        for folder in _label_folders(storage.parent(image)):
            if folder not in self._folders:
                paths = [storage.join(folder, name) for name in filter(_is_label_name, storage.list_folder(folder))]
                # Another case will do only where no file has the very name.
                self._folders[folder] = {fold(storage.stem(path)): path for path in paths}
                self._folders[folder] |= {storage.stem(path): path for path in paths}
                self.unclaimed.update(dict.fromkeys(paths))
            if path := self._folders[folder].get(stem) or self._folders[folder].get(fold(stem)):
                self.unclaimed.pop(path, None)
                return path
        return None


def read(path: str, reading: Reading, runner: Runner) -> Source:
    if not storage.is_file(path) and not storage.is_folder(path):
        raise MissingFileError(f"{path}: no such file or folder")
    config = yolo_config.read(path)
    points = tuple(map(str, range(config.keypoint_shape[0]))) if config.keypoint_shape else ()
    source = Source(path, {}, [Category(label, name, points) for label, name in sorted(config.names.items())], shift=1)
    if reading.images and config.splits:
        config.base = storage.absolute(reading.images)
    finder = ImageFinder(reading.images or yolo_config.data_folder(config))
    if config.splits:
        places = yolo_config.locate_splits(config)
        splits = {
            name: [sample for entry in entries for sample in _images(entry, places[entry], name, finder, source)]
            for name, entries in choose_split(config.splits, reading.image_set, path).items()
        }
        splits = {name: samples for name, samples in splits.items() if samples}
    else:
        by_folder: dict[str, list[Sample]] = defaultdict(list)
        usual = default_split(finder.folder)
        for name in filter(is_photo, finder.files):
            by_folder[split_folder(name) or usual].append(_sample(finder.files[name]))
        splits = choose_split(by_folder, reading.image_set, path)
    labels = _Labels()
    parse = functools.partial(_read_labels, config, reading)
    for name, samples in splits.items():
        for sample in samples:
            if sample.image_file:
                image = sample.image_file.path
                label_file = labels.claim(image)
                if reading.images and not label_file:
                    label_file = labels.claim(
                        storage.join(config.root, f"images/{storage.relative(image, finder.folder)}")
                    )
                _attach(sample, label_file)
        source.splits[name] = [s for batch in runner.map(parse, batches(samples), "Reading labels") for s in batch]
    if not source.splits:
        source.image_advice = f"No image was found from {finder.folder!r}. Name the dataset's folder with --images."
    _report_orphans(labels, finder, config, source)
    return source


def parse_rows(text: str, sample: Sample, config: Config, reading: Reading) -> None:
    """Give the sample an object for each row."""
    objects = sample.objects = []
    for line_number, line in numbered_lines(text):
        if line.startswith("#"):
            continue
        origin = f"line {line_number}"
        try:
            fields = line.split() if len(line.replace(", ", ",").split()) > 1 else line.replace(";", ",").split(",")
            label, *values = (number(field, "a value") for field in fields)
            if not label.is_integer():
                raise ValueError(f"the class is {quoted(fields[0])}, not a whole number")
            thing = _object(values, config, reading)
        except ValueError as error:
            add_unreadable(sample, objects, f"{origin}: {error}")
            continue
        thing.label, thing.name, thing.origin = int(label), config.names.get(int(label)), origin
        if thing.name is None:
            known = f"{plural(len(config.names), 'name')}, for ids {min(config.names)} to {max(config.names)}"
            add_unreadable(
                sample, objects, f"{origin}: class {label:.0f} has no name; there are {known}", "label-unknown"
            )
        else:
            objects.append(thing)


def _object(values: list[float], config: Config, reading: Reading) -> Object:
    points, step = config.keypoint_shape or (0, 0)
    if len(values) in (4, 4 + points * step):
        x, y, width, height = values[:4]
        thing = Object((x - width / 2, y - height / 2, x + width / 2, y + height / 2))
        if reading.keypoints:
            triples = (values[start : start + step] for start in range(4, len(values), step or 1))
            # Without a visibility, a point at the origin is one that was not labelled.
            thing.keypoints = [value for point in triples for value in (*point, 2.0 * any(point))[:3]]
        return thing
    if points:
        raise ValueError(f"{plural(len(values), 'number')} follow the class; `kpt_shape` calls for {4 + points * step}")
    if len(values) < 6 or len(values) % 2:
        raise ValueError(f"the class is followed by {plural(len(values), 'number')}; a box has 4, a polygon x y pairs")
    xs, ys = values[0::2], values[1::2]
    unsound = sum(values) * 0  # NaN if any point is not finite, which min and max would hide.
    mask = Outline(msgspec.json.encode([values]), in_fractions=True) if reading.masks else None
    return Object((min(xs) + unsound, min(ys), max(xs), max(ys)), mask=mask)


def _sample(image: StoredFile) -> Sample:
    return new_sample(storage.name(image.path), image.path, image, "")


def _images(entry: str, path: str | None, split: str, finder: ImageFinder, source: Source) -> Iterator[Sample]:
    if path is None:
        source.defects.append(
            (Location(source.path), Defect("split-missing", f"{split}: {quoted(entry)} is not there"))
        )
    elif storage.is_folder(path):
        images = [file for name, file in storage.walk(path).items() if is_image_name(name)]
        if not images:
            source.defects.append((Location(source.path), Defect("split-missing", f"{split}: {path} has no image")))
        yield from map(_sample, images)
    else:
        try:
            lines = numbered_lines(storage.read_text(path))
        except ValueError as error:
            raise RecordkitError(f"{path}: {error}") from None
        files = finder.find_all(line for _, line in lines)
        for line, line_number in {line: line_number for line_number, line in lines}.items():
            image = files.get(line)
            yield (
                _sample(image) if image else new_sample(line, path, None, f"line {line_number}: {finder.why_not(line)}")
            )


def _label_folders(image_folder: str) -> list[str]:
    parts = image_folder.split("/")
    last = max((index for index, part in enumerate(parts) if fold(part) in _IMAGE_FOLDERS), default=None)
    mirrored = [] if last is None else ["/".join([*parts[:last], name, *parts[last + 1 :]]) for name in _LABEL_FOLDERS]
    return [*mirrored, image_folder, storage.join(image_folder, "labels"), storage.join(image_folder, "../labels")]


def _is_label_name(name: str) -> bool:
    return storage.suffix(name) == ".txt" and not yolo_layout.is_names_file(name)


def _attach(sample: Sample, label_file: str | None) -> None:
    if label_file:
        sample.annotation_file = label_file
    else:
        sample.defects = (
            Defect("annotation-missing", f"no {storage.stem(sample.name or '')}.txt is beside it or in labels/"),
        )


def _read_labels(config: Config, reading: Reading, samples: Sequence[Sample]) -> Sequence[Sample]:
    for sample in samples:
        if not sample.defects and sample.annotation_file:
            try:
                parse_rows(storage.read_text(sample.annotation_file), sample, config, reading)
            except ValueError as error:
                sample.defects = (Defect("annotation-unreadable", str(error)),)
    return samples


def _report_orphans(labels: _Labels, finder: ImageFinder, config: Config, source: Source) -> None:
    lists: Mapping[str, None] = dict.fromkeys(
        storage.name(entry) for paths in config.splits.values() for entry in paths
    )
    for path in labels.unclaimed:
        name, stem = storage.name(path), storage.stem(path)
        is_other = name in lists or fold(name).startswith(_NOT_LABELS) or fold(stem) in (*naming.SPLITS, "valid")
        # An image that no list names still owns its label file.
        folders = (folder for image in finder.with_stem(stem) for folder in _label_folders(storage.parent(image.path)))
        if not is_other and storage.parent(path) not in (storage.join(folder, ".") for folder in folders):
            source.defects.append((Location(path), Defect("annotation-orphan", f"there is no image {quoted(stem)}")))
