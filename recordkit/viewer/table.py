"""The index as the viewer asks it: by row. Rows keep their numbers while the index grows."""

from __future__ import annotations

import functools
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from recordkit.classes.own import InputClasses
from recordkit.core.errors import UsageError
from recordkit.core.sample import ClassKey, Location
from recordkit.core.text import valid_unicode
from recordkit.engine.index import Flags, Index, Numbers
from recordkit.reports.overlays import color_of_class
from recordkit.rules.catalog import as_reported
from recordkit.sources.dataset import location
from recordkit.sources.parts import FileRows, Listed

LARGEST = (1 << 16) - 1
_BOX_STEPS = 8  # Boxes are sorted to an eighth of a pixel.

Id = tuple[int, int | None]
"""The row of a record, and perhaps one of its objects."""


class Measure(NamedTuple):
    """A number for each record or box, to sort and to plot by. NumPy sorts 16 bits in linear time."""

    title: str
    values: Numbers
    bins: Numbers
    """The bar of the plot that each value is in."""
    bin_titles: list[str]


def boxes_by_row(ids: Iterable[Id]) -> dict[int, list[int | None]]:
    boxes = defaultdict(list)
    for row, box in ids:
        boxes[row].append(box)
    return boxes


def class_title(own: InputClasses, key: ClassKey) -> str:
    """The name that the list of classes or the record gives, or else the id."""
    label, name = key
    category = None if name else own.category_of(key)
    return valid_unicode(name or (category and category.name) or ("" if label is None else str(label)))


def css_color(key: ClassKey) -> str:
    return "#" + bytes(color_of_class(*key)).hex()


class Table:
    def __init__(self, index: Index) -> None:
        self.index, self.starts = index, np.cumsum([0, *index.sizes])
        names = [valid_unicode(part.origin.split_title) for part in index.parts]
        self.splits = list(dict.fromkeys(names))
        self.split_of_row = np.array([self.splits.index(name) for name in names], np.int16).repeat(index.sizes)
        self.classes: dict[str, int] = {}
        """The number of each class by its title. Inputs share the classes that they call alike."""
        numbers = [self.classes.setdefault(class_title(*key), len(self.classes)) for key in index.keys]
        self.class_of_key, self.titles = np.array([*numbers, len(self.classes)], np.int32), list(self.classes)
        self.object_classes = self.class_of_key[index.object_keys]
        self.box_rows, self.box_classes = index.details.box_rows, self.class_of_key[index.details.box_keys]
        self._first_keys = np.unique(self.class_of_key, return_index=True)[1]
        self.measures = dict(self._measures())

    def __len__(self) -> int:
        return len(self.index)

    def locate(self, row: int) -> tuple[Listed, int]:
        """The part that has a row, and the row's position in it."""
        if not 0 <= row < len(self):
            raise UsageError(f"there is no row {row}")
        number = self.index.part_of(row)
        return self.index.parts[number], row - int(self.starts[number])

    def first_box(self, rows: Numbers) -> Numbers:
        return self.box_rows.searchsorted(rows.astype(np.int32))

    def keys_of_class(self, title: str) -> list[tuple[InputClasses, ClassKey]]:
        numbers = np.flatnonzero(self.class_of_key == self.classes.get(title, -1))
        return [self.index.keys[number] for number in numbers.tolist()]

    def first_keys(self, titles: Sequence[str]) -> list[ClassKey]:
        """One way in which the records spell each of these classes."""
        return [self.index.keys[self._first_keys[self.classes[title]]][1] for title in titles]

    def partners(self, rows: Numbers) -> Numbers | None:
        """The other image of each one's verification pair, if they all have one. A part starts with a pair."""
        is_of_pairs = np.array([part.origin.repeats_images for part in self.index.parts], bool)
        if not (is_of_pairs.any() and len(rows)):
            return None
        parts = self.starts.searchsorted(rows, "right") - 1
        return self.starts[parts] + ((rows - self.starts[parts]) ^ 1) if is_of_pairs[parts].all() else None

    def rows_at(self, places: Sequence[Location]) -> tuple[Numbers, Numbers]:
        """The positions of those places that are records, and their rows."""
        offsets: dict[str, list[tuple[int, int]]] = defaultdict(list)
        samples: dict[Location, list[int]] = defaultdict(list)
        for position, place in enumerate(places):
            if place.offset is None:
                samples[as_reported(place).identity].append(position)
            else:
                offsets[valid_unicode(place.file)].append((place.offset, position))
        in_files, names = {path: np.array(sorted(own)).T for path, own in offsets.items()}, {p.image for p in samples}
        found = [np.zeros((2, 0), np.int64)]
        for part, start in zip(self.index.parts, self.starts.tolist(), strict=False):
            if not isinstance(part, FileRows):
                alike = ((n, s) for n, s in enumerate(part.samples if names else ()) if _name(s.name) in names)
                pairs = [(p, start + n) for n, s in alike for p in samples.get(as_reported(location(s)).identity, ())]
                found.append(np.array(pairs, np.int64).reshape(-1, 2).T)
            elif len(part.offsets) and (wanted := in_files.get(valid_unicode(part.file.path))) is not None:
                at, positions = wanted[:, slice(*wanted[0].searchsorted([part.offsets[0], part.offsets[-1] + 1]))]
                rows = part.offsets.searchsorted(at)
                found.append(np.stack([positions, start + rows])[:, part.offsets[rows] == at])
        positions, rows = np.concatenate(found, axis=1)
        return positions, rows

    def named(self, text: str, is_whole: bool = False) -> Flags:
        """Whether each record's name holds the text, in either case of ASCII's letters."""
        (letters, ends), flags = self._names, np.zeros(len(self) + 1, bool)  # The last is for what follows the names.
        wanted = (f"\n{text}\n" if is_whole else text.replace("\n", " ")).encode(errors="replace").lower()
        starts = np.flatnonzero(letters[: max(0, len(letters) - len(wanted) + 1)] == wanted[is_whole])
        starts -= is_whole
        for shift, letter in enumerate(wanted):
            starts = starts[letters[starts + shift] == letter]
        flags[ends.searchsorted(starts + is_whole) - 1] = True
        return flags[:-1]

    @property
    def has_names(self) -> bool:
        return len(self.index.details.names) > len(self)

    @functools.cached_property
    def _names(self) -> tuple[Numbers, Numbers]:
        letters = np.frombuffer(b"\n" + self.index.details.names.lower() + b"\0", np.uint8)
        return letters, np.flatnonzero(letters == ord("\n"))

    def _measures(self) -> Iterator[tuple[str, Measure]]:
        sizes, boxes = self.index.details.sizes, self.index.details.boxes
        if len(boxes):
            with np.errstate(all="ignore"):
                sides = np.sqrt(np.abs((boxes[:, 2:] - boxes[:, :2]) * sizes[self.box_rows]).prod(axis=1))
                sides = np.nan_to_num(sides * _BOX_STEPS)
            yield "box", _measure("Box size, √area in px", sides, [0, 4, *(8 << n for n in range(8))], _BOX_STEPS)
            counts = np.bincount(self.box_rows, minlength=len(self))
            yield "count", _measure("Objects in an image", counts, [0, 1, 2, 3, 5, 10, 20, 50, 100])
        if sizes.any():
            longer = np.maximum(sizes[:, 0], sizes[:, 1])
            yield "image", _measure("Image size, longer side in px", longer, [0, 1, *(32 << n for n in range(8))])


def _measure(title: str, values: Numbers, edges: list[int], steps: int = 1) -> Measure:
    values = values.clip(0, LARGEST).astype(np.uint16)
    bin_of_value = (np.searchsorted(edges, np.arange(LARGEST + 1) / steps, "right") - 1).astype(np.uint8)
    titles = [f"{low}" if high == low + 1 else f"{low}-{high - 1}" for low, high in itertools.pairwise(edges)]
    return Measure(title, values, bin_of_value[values], [*titles, f"{edges[-1]}+"])


def _name(name: str | None) -> str | None:
    return name and valid_unicode(name)
