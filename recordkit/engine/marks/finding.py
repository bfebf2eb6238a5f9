"""Finding the records that marks name, and making sure that they are as they were."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from recordkit import storage
from recordkit.classes.own import InputClasses, classes_of_inputs
from recordkit.containers.recordio.images import PackImages
from recordkit.core.address import Address
from recordkit.core.errors import UsageError
from recordkit.core.report import ReportFields
from recordkit.core.sample import ClassKey, Location
from recordkit.core.text import plural, quoted, some_of, valid_unicode, whole_number
from recordkit.engine.marks.file import Mark, content_hash, read_marks
from recordkit.engine.reader import Reader
from recordkit.engine.same_file import same_file_among
from recordkit.schemas.batch import Origin, Record
from recordkit.sources.dataset import Category, location
from recordkit.sources.inputs import Inputs
from recordkit.sources.parts import Listed, rows_of_file

_Wanted = dict[int, list[tuple[Mark, int | None]]]
"""The marks that name each row of a part, each with the object that it names."""


class Marked(NamedTuple):
    """A mark that has met its record."""

    mark: Mark
    origin: Origin
    place: Location
    box: int | None
    new_class: ClassKey | None
    """As the record would spell it. Without one, the record or the object is left out."""


def marks_to_apply(path: str | None, inputs: Inputs, report: ReportFields, is_a_part: bool = False) -> list[Marked]:
    """What --marks asks for, which the report is told too."""
    if path is None:
        return []
    marks = read_marks(path)
    marked = find_marked(path, marks, inputs, is_a_part)
    report.details["marks"] = _counts(marked)
    report.notes.append(f"As {path} asks: {describe_marks(marked)}.")
    if others := len(set(marks) - {one.mark for one in marked}):
        report.notes.append(f"Passed over: {plural(others, 'mark')} of records that are not in this split.")
    return marked


def describe_marks(marked: Collection[Marked]) -> str:
    kinds = zip(
        _counts(marked).values(), ("record", "object", "class"), ("left out", "left out", "changed"), strict=True
    )
    return ", ".join(f"{plural(count, noun)} {done}" for count, noun, done in kinds if count) or "no marks"


def _counts(marked: Collection[Marked]) -> dict[str, int]:
    gone = [one.box is None for one in marked if not one.new_class]
    return {"records": sum(gone), "objects": len(gone) - sum(gone), "classes": len(marked) - len(gone)}


def find_marked(path: str, marks: Sequence[Mark], inputs: Inputs, is_a_part: bool = False) -> list[Marked]:
    """Raises UsageError unless every mark fits. If the inputs are a part of the data, some may name no record."""
    classes, marked, named = classes_of_inputs(inputs) if marks else {}, [], set()
    for part, wanted in (*_in_files(marks, inputs), *_in_datasets(marks, inputs)):
        rows = sorted(wanted)
        for row, record in zip(rows, records_in(part.take(rows)), strict=False):
            digest = content_hash(record)
            for mark, box in wanted[row]:
                named.add(mark)
                if mark.hash == digest:
                    try:
                        marked.append(fitted(mark, record, box, part.origin, classes[part.origin.path]))
                    except UsageError as error:
                        raise UsageError(f"{path}: {error}") from None
    if not is_a_part and (unknown := [mark.address for mark in marks if mark not in named]):
        raise UsageError(
            f"{path} belongs to other data: {', '.join(inputs.paths)} has no {some_of(unknown, shown=3)}. "
            "Give the inputs that were viewed, or name another --marks"
        )
    if changed := sorted(mark.address for mark in named - {one.mark for one in marked}):
        raise UsageError(
            f"{path}: the data has changed since these were marked: {some_of(changed, shown=3)}. "
            "Delete their lines, or name another --marks"
        )
    return marked


def fitted(mark: Mark, record: Record, box: int | None, origin: Origin, classes: InputClasses) -> Marked:
    """Raises UsageError if the mark cannot be applied to the record."""
    sample = record.sample
    if box is not None and box >= len(sample.objects or ()):
        raise UsageError(f"{mark.address}: the record has only {plural(len(sample.objects or ()), 'object')}")
    if mark.new_class is None:
        return Marked(mark, origin, record.place, box, None)
    if box is None and (sample.objects is not None or (sample.label is None and sample.label_name is None)):
        raise UsageError(f"{mark.address} has no single class to change")
    label = whole_number(mark.new_class) if mark.class_id is None else mark.class_id
    name = None if mark.new_class == str(label) else mark.new_class
    if classes.categories:
        category = listed_classes(classes).get(mark.new_class)
        if category is None and (name or classes.task != "classification"):
            raise UsageError(f"{mark.address}: there is no class {quoted(mark.new_class)} in {classes.path}")
        label, name = (category.id, category.name or None) if category else (label, name)
    has_id, has_name = (value is not None for value in sample.class_keys()[box or 0])
    if (has_id and label is None and not classes.is_dataset) or (has_name and not has_id and name is None):
        raise UsageError(f"{mark.address}: it is not known how this record would spell {quoted(mark.new_class)}")
    key = label if has_id or not has_name else None, name if has_name or label is None else None
    return Marked(mark, origin, record.place, box, key)


@functools.lru_cache(maxsize=64)
def listed_classes(classes: InputClasses) -> dict[str, Category]:
    """By the names that marks give them."""
    listed: dict[str, Category] = {}
    for category in classes.categories:
        listed.setdefault(category.name or str(category.id), category)
    return listed


def moves_faces(marked: Iterable[Marked]) -> bool:
    """Whether a face gets another identity in an InsightFace pack, whose records must then be put in a new order."""
    files = {one.origin.file for one in marked if one.new_class}
    return any(PackImages(file, strict=False).is_insightface for file in files if file and file.is_recordio)


def records_in(part: Listed) -> Iterator[Record]:
    """One for each row, in order, even where the file holds no example."""
    return (record for batch in Reader(part) for record in batch.in_file_order())


def _in_files(marks: Sequence[Mark], inputs: Inputs) -> Iterator[tuple[Listed, _Wanted]]:
    files = {valid_unicode(file.path): file for file in inputs.readable_files}
    meant = same_file_among(files)
    by_file: dict[str, _Wanted] = defaultdict(lambda: defaultdict(list))
    for mark in marks:
        path, number, box = Address.parse(mark.address)
        if number is not None and meant(path):
            by_file[meant(path)][number].append((mark, box))
    for path, by_number in by_file.items():
        part = rows_of_file(inputs.origin(files[path]), files[path])
        rows = np.flatnonzero(np.isin(part.numbers, list(by_number))).tolist()
        yield part, {row: by_number[int(part.numbers[row])] for row in rows}


def _in_datasets(marks: Sequence[Mark], inputs: Inputs) -> Iterator[tuple[Listed, _Wanted]]:
    spellings: list[tuple[str, Mark, int | None]] = [(mark.address, mark, None) for mark in marks]
    spellings += [
        (m.address.rpartition(":")[0], m, k) for m in marks if (k := Address.parse(m.address).box) is not None
    ]
    parts, names = inputs.sample_lists() if marks else [], {storage.name(text) for text, _, _ in spellings}
    namesakes: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for number, part in enumerate(parts):
        for row, sample in enumerate(part.samples):
            if storage.name(address := valid_unicode(location(sample).address or "")) in names:
                namesakes[address].append((number, row))
    wanted: dict[int, _Wanted] = defaultdict(lambda: defaultdict(list))
    meant, present = same_file_among(namesakes), set(map(storage.name, namesakes))
    for text, mark, box in spellings:
        for number, row in namesakes.get(meant(text), []) if storage.name(text) in present else ():
            wanted[number][row].append((mark, box))
    return ((parts[number], rows) for number, rows in wanted.items())
