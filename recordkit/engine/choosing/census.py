"""One look at every example, without decoding its image, for the choices that depend on them all."""

from __future__ import annotations

from array import array
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from google_crc32c import value as crc32c

from recordkit import storage
from recordkit.core.sample import ClassKey, Sample, StoredFile
from recordkit.core.text import whole_number
from recordkit.engine.choosing.exclusions import Exclusions
from recordkit.engine.reader import Reader
from recordkit.images.class_masks import MaskContents, read_class_mask
from recordkit.images.probe import ImageError
from recordkit.parallel import Runner
from recordkit.rules.dataset.fingerprints import photo_hash
from recordkit.sources.loading import read_mask
from recordkit.sources.parts import batches
from recordkit.sources.recast import NO_CLASS
from recordkit.targets.shards.series import HUGE_ID

ExampleContents = frozenset[ClassKey] | MaskContents | None
"""The classes of an example, or the values of its mask. None stands for an example that is sure to be refused."""


@dataclass
class Census:
    """The examples of one byte range, or of one split of a dataset. Each takes a few numbers."""

    contents: dict[ExampleContents, int] = field(default_factory=dict)
    """A number for each distinct `ExampleContents` that occurs. `content_numbers` has that number for each example."""
    content_numbers: array[int] = field(default_factory=lambda: array("i"))
    offsets: array[int] = field(default_factory=lambda: array("q"))
    image_marks: array[int] = field(default_factory=lambda: array("Q"))
    """Equal for identical images, or 0 if nothing is known. Like `photo_marks`, only for a validation split."""
    photo_marks: array[int] = field(default_factory=lambda: array("Q"))
    """Equal for Roboflow's augmentations of one photo."""
    excluded: list[int] = field(default_factory=list)
    """The positions of the examples that --exclude names."""
    damaged: list[int] = field(default_factory=list)
    """The positions of the stretches that hold no record."""
    matched: set[str] = field(default_factory=set)
    """The entries of --exclude that name them."""
    classes: Counter[ClassKey] = field(default_factory=Counter)
    highest_image_id: int = 0

    def __len__(self) -> int:
        return len(self.content_numbers)

    def add(self, contents: ExampleContents, entries: Sequence[str] = ()) -> None:
        if entries:
            self.excluded.append(len(self))
            self.matched.update(entries)
        self.content_numbers.append(self.contents.setdefault(contents, len(self.contents)))

    def classes_of(self, sample: Sample) -> frozenset[ClassKey]:
        keys = [key for key in sample.class_keys() if key != NO_CLASS]
        self.classes.update(keys)
        return frozenset(keys)


def census_of_range(exclusions: Exclusions, with_marks: bool, reader: Reader) -> Census:
    census, origin = Census(), reader.part.origin
    for batch in reader:
        rows: list[tuple[int, int | None, Sample | None]] = [(d.place.offset or 0, None, None) for d in batch.damage]
        if origin.task:
            rows += [(record.place.offset or 0, record.place.record, record.sample) for record in batch.records]
        else:
            rows += [(offset, key, _NO_IMAGE) for offset, key in zip(batch.offsets, batch.numbers, strict=True)]
        for offset, key, sample in sorted(rows, key=lambda row: row[0]) if batch.damage else rows:
            census.offsets.append(offset)
            entries = exclusions.naming(origin.path, offset, key if batch.has_keys else None, sample or _NO_IMAGE)
            if sample is None:
                census.damaged.append(len(census))
                census.add(None, entries)
            elif sample is _NO_IMAGE:
                census.add(_NO_CLASSES, entries)
            else:
                census.add(_contents_of_record(sample, census), entries)
                number = whole_number(sample.image_id) or 0
                census.highest_image_id = max(census.highest_image_id, number if number < HUGE_ID else 0)
            if with_marks:
                image = sample.image if sample else None
                census.image_marks.append(_image_mark(image) if image else 0)
                census.photo_marks.append(photo_hash(sample.name) if sample else 0)
    return census


_NO_IMAGE = Sample()
_NO_CLASSES = frozenset[ClassKey]()


def _contents_of_record(sample: Sample, census: Census) -> ExampleContents:
    if sample.class_mask is not None:
        return _mask_contents(sample.class_mask)
    classes = census.classes_of(sample)
    return classes if sample.image else None


def census_of_samples(samples: Sequence[Sample], has_boxes: bool, exclusions: Exclusions, runner: Runner) -> Census:
    census, files = Census(), [(s.class_mask_file, s.class_mask_values) for s in samples if s.class_mask_file]
    results = runner.map(_read_masks, batches(files, 100), "Reading masks" if files else "")
    masks = (mask for some in results for mask in some)
    for sample in samples:
        contents: ExampleContents = next(masks) if sample.class_mask_file else census.classes_of(sample)
        is_hopeless = sample.image_file is None or (has_boxes and sample.objects is None)
        entries = exclusions.naming(sample.annotation_file or "", sample.record_offset, sample.key, sample)
        census.add(None if is_hopeless else contents, entries)
    list(masks)  # A map must end before the next begins.
    return census


def marks_of_samples(
    samples: Sequence[Sample], others: Sequence[Census], runner: Runner
) -> tuple[list[int], list[int]]:
    """The marks of the images and of the photos. Only files that share their size with another image are read."""
    files = [sample.image_file for sample in samples]
    sizes = Counter(file.size for file in files if file and file.size)
    if sizes:
        sizes.update(size for census in others for mark in census.image_marks if (size := mark >> 32) in sizes)
    paths = [file.path for file in files if file and sizes[file.size] > 1]
    results = runner.map(_file_marks, batches(paths), "Looking for copies")
    marks = dict(zip(paths, (mark for some in results for mark in some), strict=True))
    return [marks.get(file.path, 0) if file else 0 for file in files], [photo_hash(s.name) for s in samples]


def _file_marks(paths: Sequence[str]) -> list[int]:
    return [_image_mark(storage.read_bytes(path)) for path in paths]


def _image_mark(image: bytes) -> int:
    """Its size and its checksum. Should two images share a mark by chance, they only stay on one side."""
    return len(image) << 32 | int(crc32c(image))


def _read_masks(files: Sequence[tuple[StoredFile, bytes | None]]) -> list[MaskContents | None]:
    images = (read_mask(file, values) for file, values in files)
    return [_mask_contents(image) if isinstance(image, bytes) else None for image in images]


def _mask_contents(data: bytes) -> MaskContents | None:
    try:
        return read_class_mask(data).contents()
    except ImageError:
        return None  # The rules report it.
