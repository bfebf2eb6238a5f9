"""The two sources for CSV files. Each reads one file, or a folder with a file for each split."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from recordkit import storage
from recordkit.core.errors import RecordkitError, UsageError, errors_about
from recordkit.core.sample import Sample, StoredFile
from recordkit.core.text import decode_text, quoted, whole_number
from recordkit.layout.splits import as_split_name, split_in, splits_of_files
from recordkit.parallel import Runner
from recordkit.sources.dataset import Category, Dataset, ReadOptions
from recordkit.sources.finder import is_image_name
from recordkit.sources.image_folders import NamedImages
from recordkit.sources.listings import files_in
from recordkit.sources.shapes import LeftOut, note_left_out
from recordkit.sources.source import Source, start_of
from recordkit.sources.tables import columns, given, rows
from recordkit.sources.tables.table import CsvTable


class Csv(Source):
    suffixes = (".csv", ".tsv")
    notices = frozenset({"annotation-unreadable"})
    makes_up_class_ids = True
    is_last_resort = True
    how_to_choose = "name its CSV files to read it"

    def table_in(self, text: str) -> CsvTable | None:
        raise NotImplementedError

    def annotate(self, path: str, table: CsvTable, images: rows.Images, dataset: Dataset) -> None:
        raise NotImplementedError

    def number_classes(self, dataset: Dataset, samples: list[Sample]) -> None:
        raise NotImplementedError

    def recognises(self, file: StoredFile) -> bool:
        return self.table_in(start_of(file).decode(errors="replace")) is not None

    def find(self, folder: str, files: storage.Listing) -> list[str]:
        return [folder] if self.recognised_in(files) else []

    def read(self, path: str, options: ReadOptions, runner: Runner) -> Dataset:
        dataset = Dataset(path, {}, [])
        finder, left_out = NamedImages(dataset, options.images), Counter[tuple[str, str]]()
        paths = [path]
        if storage.is_folder(path):
            paths = files_with(options.columns, path) if options.columns else self.recognised_in(files_in(path))
        told = {file: self.split_in_name(file) for file in paths}
        splits = splits_of_files(told, [path]) if storage.is_folder(path) else {path: options.split}
        has_splits = any(split_in(name or "") for name in splits.values())
        for file in sorted(paths, key=lambda file: not split_in(splits[file] or "")):
            split = as_split_name(splits[file] or (storage.stem(file) if has_splits else "train"))
            with errors_about(file):
                self._add(file, split, finder, dataset, left_out, options)
        samples = list(dataset.samples())
        if not samples:
            raise RecordkitError(f"{path}: no row below the header names an image")
        self.number_classes(dataset, samples)
        note_left_out(dataset, left_out)
        return dataset

    def _add(
        self, path: str, split: str, finder: NamedImages, dataset: Dataset, left_out: LeftOut, options: ReadOptions
    ) -> None:
        text = decode_text(storage.read_listing(path))
        table = given.given_table(text, options.columns) if options.columns else self.table_in(text)
        if table is None:
            raise ValueError(columns.why_no_table(text))
        if header := _unknown_header(path, table, split, options.images):
            table.header_line, table.headings = header
            dataset.notes.append(f"Line {table.header_line} of {path} names no image, and is taken for the header.")
        named = (table.by_column(cells)["filename"] for _, cells in table.rows())
        has_neighbours = storage.parent(path) in finder.folders_of_lists or storage.parent(path) == dataset.path
        if not split_in(split) and has_neighbours and any(name in finder.names for name in named):
            dataset.left_out[path] = "as it lists the images of the splits' own files again"
            return
        self.annotate(path, table, rows.add_samples(path, table, split, finder, dataset), dataset)
        left_out.update(("column", quoted(heading)) for heading in table.other_headings)


def _unknown_header(path: str, table: CsvTable, split: str, images: str | None) -> tuple[int, list[str]] | None:
    """Above classes and names without a suffix, it is a first row that has no image, and a class that no other has."""
    if table.header_line or columns.box_columns(table.positions) or not (first := next(table.rows(), None)):
        return None
    names, classes = ([table.by_column(cells)[key] for _, cells in table.rows()] for key in ("filename", "class"))
    if is_image_name(names[0]) or classes[0] in classes[1:]:
        return None
    own, *others = NamedImages(Dataset(path, {}, []), images).samples(path, split, names)
    return first if not own.image_file and any(other.image_file for other in others) else None


class BoxCsv(Csv):
    name = "csv"
    title = "CSV"

    def table_in(self, text: str) -> CsvTable | None:
        return columns.table_of_boxes(text)

    def annotate(self, path: str, table: CsvTable, images: rows.Images, dataset: Dataset) -> None:
        rows.add_boxes(path, table, images, dataset)

    def number_classes(self, dataset: Dataset, samples: list[Sample]) -> None:
        things = [thing for sample in samples for thing in sample.objects or ()]
        ids = _own_ids(thing.name for thing in things)
        dataset.categories = [Category(label, name) for name, label in ids.items()]
        dataset.shift = int(0 in ids.values())
        for thing in things:
            thing.label = ids.get(thing.name or "")


class ClassCsv(Csv):
    name = "class-csv"
    title = "classification CSV"
    notices = Csv.notices | {"annotation-missing"}
    preferred_for = "classification"

    def table_in(self, text: str) -> CsvTable | None:
        return columns.table_of_classes(text)

    def annotate(self, path: str, table: CsvTable, images: rows.Images, dataset: Dataset) -> None:
        rows.add_classes(images)

    def number_classes(self, dataset: Dataset, samples: list[Sample]) -> None:
        own = _own_ids(sample.label_name for sample in samples)
        ids = {name: place if label is None else label for place, (name, label) in enumerate(own.items())}
        dataset.task, dataset.shift = "classification", 1
        dataset.categories = [Category(label, name) for name, label in ids.items()]
        for sample in samples:
            sample.label = ids.get(sample.label_name or "")


def _own_ids(names: Iterable[str | None]) -> dict[str, int | None]:
    """The classes in order. They have ids only if all their names are distinct whole numbers."""
    ids = {name: whole_number(name) for name in sorted(set(filter(None, names)))}
    numbers = {label for label in ids.values() if label is not None and label < 1 << 24}
    return dict(sorted(ids.items(), key=lambda item: item[1] or 0)) if len(numbers) == len(ids) else dict.fromkeys(ids)


BOX_CSV = BoxCsv()
CLASS_CSV = ClassCsv()
_NAMED_SUFFIXES = (*Csv.suffixes, ".txt")


def files_with(names: str, path: str) -> list[str]:
    """The file, or the CSV files of the folder, whose rows have as many cells as `--columns` has names."""
    files = [storage.stat(path)] if storage.suffix(path) in _NAMED_SUFFIXES else []
    if storage.is_folder(path):
        files = list(files_in(path).ending_in(*Csv.suffixes).values())
    return [file.path for file in files if file and given.given_table(start_of(file).decode(errors="replace"), names)]


def detect_with(names: str, path: str) -> list[tuple[Source, str]]:
    """As `catalog.detect`, for the CSV that `--columns` describes."""
    source = BOX_CSV if columns.box_columns(given.positions_of(names)) else CLASS_CSV
    if files_with(names, path):
        return [(source, path)]
    if storage.suffix(path) in _NAMED_SUFFIXES and not storage.is_folder(path):
        raise UsageError(f"--columns names {names.count(',') + 1} columns, and the rows of {path} have another number")
    return []
