"""im2rec's .lst: a line `INDEX<TAB>LABEL...<TAB>PATH` for each image. InsightFace's has other columns."""

from __future__ import annotations

from typing import NamedTuple

from recordkit import storage
from recordkit.core.errors import RecordkitError, errors_about
from recordkit.core.sample import Defect, Sample, StoredFile
from recordkit.core.text import decode_text, numbered_lines, plural, quoted
from recordkit.layout.splits import split_in
from recordkit.parallel import Runner
from recordkit.schemas.packs import schema_of_labels
from recordkit.sources.dataset import Dataset, ReadOptions, new_sample
from recordkit.sources.finder import ImageFinder, is_image_name
from recordkit.sources.image_folders import advice_on_images
from recordkit.sources.source import Source
from recordkit.sources.values import number, spelled_whole_number

LABEL_LIST = "labels.lst"
"""`export` writes it among class folders, where those alone cannot hold the labels."""


class ImageList(Source):
    name = "lst"
    title = ".lst"
    suffixes = (".lst", ".tsv")
    notices = frozenset({"annotation-unreadable", "label-unknown"})
    is_made_for_packs = True
    how_to_choose = "name the .lst file to read it"

    def is_in(self, folder: str, files: storage.Listing) -> bool:
        return any(storage.suffix(name) == ".lst" and name != LABEL_LIST for name in files)

    def split_in_name(self, path: str) -> str | None:
        return split_in(storage.stem(path))

    def read(self, path: str, options: ReadOptions, runner: Runner) -> Dataset:
        with errors_about(path):
            lines = numbered_lines(decode_text(storage.read_bytes(path)))
        if not lines:
            raise RecordkitError(f"{path} is empty")
        first_lines = [_is_face_line(_fields(line)) for _, line in lines[:20]]
        if 2 * sum(first_lines) >= len(first_lines):
            return _read_faces(path, lines, options)
        rows = [_parse_line(line, line_number) for line_number, line in lines]
        root = options.images or _guess_root(path, [row.name for row in rows[:20] if not row.defect])
        schema = schema_of_labels([row.labels for row in rows[:100] if row.labels])
        samples = []
        for name, labels, key, defect in rows:
            sample = Sample(defects=(defect,)) if defect else schema.sample_of(labels)
            sample.name, sample.key, sample.annotation_file = name, key, path
            sample.image_file = None if defect else StoredFile(storage.join(root, name.lstrip("/")), 0)
            samples.append(sample)
        return Dataset(path, {options.split or "train": samples}, [], shift=1, task=schema.task)


class _Row(NamedTuple):
    name: str
    labels: tuple[float, ...] = ()
    key: int | None = None
    defect: Defect | None = None


def _fields(line: str) -> list[str]:
    return [field.strip().strip('"') for field in line.split("\t")] if "\t" in line else line.split()


def _parse_line(line: str, line_number: int) -> _Row:
    fields = _fields(line)
    name = fields[-1].replace("\\", "/")
    try:
        key = spelled_whole_number(fields[0])
        if len(fields) < 3 or key is None or "\0" in name:
            raise ValueError(f"{quoted(line)} is not an index, labels and a path with tabs between them")
        if ".." in name.split("/"):
            raise ValueError(f"{quoted(name)} leads out of the image folder; name a folder above it with --images")
        return _Row(name, tuple(number(field, "a label") for field in fields[1:-1]), key)
    except ValueError as error:
        return _Row(name, defect=Defect("annotation-unreadable", f"line {line_number}: {error}"))


def _is_face_line(fields: list[str]) -> bool:
    """InsightFace's lines are `ALIGNED<TAB>PATH<TAB>LABEL`, and may go on with a box and five landmarks."""
    if len(fields) < 3 or spelled_whole_number(fields[0]) not in (0, 1) or spelled_whole_number(fields[2]) is None:
        return False
    return is_image_name(fields[1])


def _read_faces(path: str, lines: list[tuple[int, str]], options: ReadOptions) -> Dataset:
    """Such lists mostly hold absolute paths of the machine that they were made on."""
    rows = [(line_number, _fields(line)) for line_number, line in lines]
    faces = [fields for _, fields in rows if _is_face_line(fields)]
    finder = ImageFinder(options.images or storage.parent(path))
    files, samples = finder.find_all(fields[1] for fields in faces), []
    for line_number, fields in rows:
        if _is_face_line(fields):
            file = files.get(fields[1])
            name = storage.relative(file.path, finder.folder) if file else fields[1]
            samples.append(new_sample(name, path, file, "" if file else finder.why_not(name)))
            samples[-1].label = spelled_whole_number(fields[2])
        else:
            message = (
                f"line {line_number}: it is not 0 or 1, a path and a label with tabs between them, as the others are"
            )
            samples.append(Sample(annotation_file=path, defects=(Defect("annotation-unreadable", message),)))
    dataset = Dataset(path, {options.split or "train": samples}, [], shift=1, task="classification")
    if not files:
        dataset.image_advice = advice_on_images(finder.folder)
    if unaligned := sum(spelled_whole_number(fields[0]) == 0 for fields in faces):
        dataset.notes.append(
            f"{path} marks {plural(unaligned, 'face')} as not aligned. recordkit does not align faces."
        )
    if longer := sum(len(fields) > 3 for fields in faces):
        dataset.notes.append(f"Not carried over from {path}: the boxes and landmarks of {plural(longer, 'face')}.")
    return dataset


def _guess_root(path: str, names: list[str]) -> str:
    here = storage.parent(path)
    folders = [here, storage.with_suffix(path, ""), storage.join(here, "images")]
    return max(folders, key=lambda folder: sum(storage.is_file(storage.join(folder, name)) for name in names))


IMAGE_LIST = ImageList()
