"""YOLO, as Ultralytics, Darknet and the labelling tools lay it out."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator

from recordkit import storage
from recordkit.core import limits
from recordkit.core.errors import MissingFileError
from recordkit.core.sample import Defect, Sample, StoredFile
from recordkit.core.text import decode_text, plural, quoted
from recordkit.layout.splits import choose_split, divide_by_folder
from recordkit.parallel import Runner
from recordkit.sources.dataset import Category, Dataset, ReadOptions, new_sample
from recordkit.sources.finder import ImageFinder, is_image_name, is_photo
from recordkit.sources.listings import files_in
from recordkit.sources.parts import map_each
from recordkit.sources.source import Source
from recordkit.sources.yolo import description, label_files, layout, rows, strict
from recordkit.sources.yolo.description import Config
from recordkit.sources.yolo.label_files import LabelFiles, Match


class Yolo(Source):
    name = "yolo"
    title = "YOLO"
    has_outlines = True
    converter = "yolo2tfrecord"
    suffixes = (".yaml", ".yml", ".data")
    notices = frozenset(
        {"annotation-unreadable", "annotation-orphan", "annotation-missing", "annotation-shared", "split-missing"}
        | {"annotation-incomplete", "annotation-nonstandard", "trainer-cannot-read", "label-unknown"}
    )

    def find(self, folder: str, files: storage.Listing) -> list[str]:
        if not any(label_files.is_label_name(name) and "ImageSets" not in name for name in files):
            return []
        described = layout.descriptions(folder, files)
        return [folder] if len(described) == 1 else described

    def read(self, path: str, options: ReadOptions, runner: Runner) -> Dataset:
        if not storage.is_folder(path) and not storage.stat(path):
            raise MissingFileError(f"{path}: no such file or folder")
        config = description.with_stated_splits(description.read(path))
        points = tuple(map(str, range(config.keypoint_shape[0]))) if config.keypoint_shape else ()
        categories = [Category(label, name, points) for label, name in sorted(config.names.items())]
        dataset = Dataset(path, {}, categories, shift=1)
        if sorted(config.flipped_points) == sorted(points):
            dataset.flipped_keypoints = list(map(int, config.flipped_points))
        if options.images and config.splits:
            config.base = storage.absolute(options.images)
        finder, labels = ImageFinder(options.images or description.data_folder(config)), LabelFiles()
        dataset.listings[finder.folder] = finder.files
        if storage.is_folder(path) and not storage.contains(finder.folder, path):
            dataset.listings[path] = files_in(path)
        every = described_splits(config, options, finder, dataset) if config.splits else _folder_splits(finder, labels)
        splits = {name: samples for name, samples in choose_split(every, options.image_set, path).items() if samples}
        dataset.leave_out(itertools.chain(*every.values()), f"as not in the image set {options.image_set}")

        def label_file(image: str) -> Match | None:
            if (match := labels.find(image)) or not options.images:
                return match
            return labels.find(storage.join(config.root, f"images/{storage.relative(image, finder.folder)}"))

        matches = [(s, label_file(s.image_file.path)) for s in itertools.chain(*every.values()) if s.image_file]
        label_files.attach(matches)
        parse = functools.partial(_read_labels, config, options)
        parsed = {name: map_each(runner, parse, samples, "Reading labels") for name, samples in splits.items()}
        rows.refuse_poses(list(itertools.chain(*parsed.values())))
        dataset.splits = {name: [sample for sample, _ in pairs] for name, pairs in parsed.items()}
        dataset.tolerated = functools.partial(strict.tolerated, config, parsed)
        dataset.notes += _notes(config, [found for pairs in parsed.values() for _, found in pairs])
        if not dataset.splits:
            advice = "Name the dataset's folder with --images."
            dataset.image_advice = f"No image was found from {finder.folder!r}. {advice}"
        _account_for_label_files(labels, {match[1] for _, match in matches if match}, finder, config, dataset)
        return dataset


def _notes(config: Config, files: list[rows.Rows]) -> Iterator[str]:
    if confidences := sum(file.confidences for file in files):
        yield (
            f"A sixth column in {plural(confidences, 'row')} is taken for a detector's confidence, and is left out. "
            "Every box is read, however low its confidence."
        )
    if config.has_only_a_count:
        yield "The description has `nc` but no `names`, so the classes are class_0, class_1 and so on."


def _sample(image: StoredFile) -> Sample:
    return new_sample(storage.name(image.path), image.path, image, "")


def _folder_splits(finder: ImageFinder, labels: LabelFiles) -> dict[str, list[Sample]]:
    """An image in a folder that is named like one for masks is a photo after all if it has labels of its own."""
    samples = {
        name: _sample(file)
        for name, file in finder.files.items()
        if is_photo(name) or (is_image_name(name) and labels.find(file.path, loosely=False))
    }
    return divide_by_folder(samples, finder.folder)


def described_splits(
    config: Config, options: ReadOptions, finder: ImageFinder, dataset: Dataset
) -> dict[str, list[Sample]]:
    places, wanted = description.locate_splits(config), choose_split(config.splits, options.image_set, dataset.path)
    lists = {path: _lines_of(path, dataset) for path in places.values() if path and not storage.is_folder(path)}
    beside = {path: _beside_the_list(path, lines) for path, lines in lists.items()}
    # The lists are matched together, so that none takes an image that another names more exactly.
    found = finder.find_all(line for path, lines in lists.items() for line in lines if line not in beside[path])

    def samples_of(entry: str, split: str) -> Iterator[Sample]:
        path, problem = places[entry], None
        if path is None:
            problem = f"{quoted(entry)} is not there"
        elif path in lists:
            for line, number in lists[path].items():
                image = beside[path][line] if line in beside[path] else found.get(line)
                if image:
                    yield _sample(image)
                else:
                    why = f"no file {quoted(line)} is beside the list" if line in beside[path] else finder.why_not(line)
                    yield new_sample(line, path, None, f"line {number}: {why}")
        else:
            listing = dataset.listings[path] = files_in(path)
            images = [file for name, file in listing.items() if is_image_name(name)]
            problem = None if images else f"{path} has no image"
            yield from map(_sample, images)
        if problem and split in wanted:
            dataset.add_defect(dataset.path, "split-missing", f"{split}: {problem}")

    return {
        split: [sample for entry in entries for sample in samples_of(entry, split)]
        for split, entries in config.splits.items()
    }


def _lines_of(path: str, dataset: Dataset) -> dict[str, int]:
    """The lines of a list of images, each with its number."""
    lines = storage.read_lines(path)
    dataset.note_repeats(path, lines)
    return {line: number for number, line in lines}


def _beside_the_list(path: str, lines: dict[str, int]) -> dict[str, StoredFile | None]:
    """The images of the lines with `./`, which to Ultralytics is the list's folder; none if that leads nowhere."""
    folder = storage.parent(path)
    names = {line: line.replace("\\", "/") for line in lines if line.startswith(("./", ".\\"))}
    names = {line: name for line, name in names.items() if ".." not in name.split("/")}
    if not any(storage.is_folder(storage.join(folder, inner)) for inner in set(map(storage.parent, names.values()))):
        return {}
    files = files_in(folder)
    found = {line: files.get(storage.join(".", name)) for line, name in names.items()}
    is_flat = all(name.count("/") == 1 for name in names.values())  # Then the folder's being there proves nothing.
    return {} if is_flat and not any(found.values()) else found


def _read_labels(config: Config, options: ReadOptions, sample: Sample) -> tuple[Sample, rows.Rows]:
    """The sample with its objects, and what `parse_rows` says of its rows."""
    found = rows.Rows()
    if sample.image_file and sample.annotation_file != sample.image_file.path:
        try:
            data = storage.read_bytes(sample.annotation_file or "", limits.MAX_TEXT_BYTES)
            found = rows.parse_rows(decode_text(data), sample, config, options)
            if b"\0" in data or data.endswith(b"\x1a"):
                found.oddity = "the file is not plain UTF-8"
        except (MissingFileError, ValueError) as error:
            sample.defects = (Defect("annotation-unreadable", str(error)),)
    return sample, found


def _account_for_label_files(
    labels: LabelFiles, claimed: set[str], finder: ImageFinder, config: Config, dataset: Dataset
) -> None:
    """A label file beside the used ones that has no image is an orphan. Any other unused one is passed over."""
    lists = {storage.name(entry) for entries in config.splits.values() for entry in entries}

    def is_label(path: str) -> bool:
        return label_files.is_label_name(path) and not (storage.name(path) in lists or label_files.is_other_text(path))

    orphans = [path for path in labels.listed() if path not in claimed and is_label(path)]
    if orphans:  # An image that no list names still owns its label file.
        matches = (labels.find(file.path) for name, file in finder.files.items() if is_image_name(name))
        owned = {match[1] for match in matches if match}
        orphans = [path for path in orphans if path not in owned]
    for path in orphans:
        dataset.add_defect(path, "annotation-orphan", f"there is no image {quoted(storage.stem(path))}")
    unused = {file.path for listing in dataset.listings.values() for file in listing.values()} - claimed - set(orphans)
    dataset.left_out |= dict.fromkeys(filter(is_label, unused), "as text files that label no image in use")


YOLO = Yolo()
