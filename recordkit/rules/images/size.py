"""The rules about an image's size and orientation."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from recordkit.core.findings import Located
from recordkit.core.sample import Defect, Location, Severity, Size
from recordkit.layout.packs import read_property
from recordkit.rules.images.content import ImageRule
from recordkit.rules.images.picture import declared_size, frame_of_boxes
from recordkit.rules.inspection import InspectedBatch, Inspection
from recordkit.rules.rule import Observations, Rule, SecondLook, Subject, Tally, Wording, without_boxes
from recordkit.rules.subjects import IMAGES

OVERSIZED_PIXELS = 8_000_000
_FEWEST_IMAGES = 10
_ODD_SHARE = 0.05


class ImageSizeMismatch(ImageRule):
    name = "image-size-mismatch"
    finds = "A declared width and height that are not the image's."
    symptom = "Boxes sit beside their objects, or a reshape fails."
    fix = "Find out whether the image was resized after labelling. The converters and `recordkit repair` leave it out."
    wordings = without_boxes("A reshape to the declared size fails.")
    errors = ("Input to reshape is a tensor with ... values",)
    subject = Subject(
        IMAGES.applies,
        lambda record: (record.sample.width is not None or record.sample.height is not None) and record.picture.info,
    )

    def check(self, record: Inspection) -> Iterable[Defect]:
        sample, info, is_source = record.sample, record.picture.info, record.policy.is_source
        if info is None or (sample.width, sample.height) == info.size:
            return ()
        declared, explanation = declared_size(sample), ""
        if declared is None and (is_source or 0 not in (sample.width, sample.height)):
            return ()
        if declared == info.upright_size:
            if is_source:
                return ()
            explanation = f" to TensorFlow, which ignores its EXIF orientation {info.orientation}"
        sizes = f"declared as {sample.width}x{sample.height}, but the image is {info.width}x{info.height}"
        return [self.defect(sizes + explanation)]


class ImageRotated(ImageRule):
    name = "image-rotated"
    severity = "warning"
    finds = "An image with an EXIF orientation."
    symptom = "OpenCV turns it and TensorFlow and Pillow do not, so for one of them the boxes miss their objects."
    fix = (
        "The converters and `recordkit repair` make every decoder see the same picture. `--exif` says which frame "
        "the boxes are in."
    )
    wordings = {
        "classification": Wording(
            "OpenCV turns it and TensorFlow and Pillow do not, so some loaders see it on its side.",
            "Save it upright, as `recordkit convert` does when it writes shards.",
        ),
        "segmentation": Wording(
            "OpenCV turns it and TensorFlow and Pillow do not, so for one of them the mask does not fit.",
            "`recordkit convert` makes every decoder see the same picture.",
        ),
    }

    def check(self, record: Inspection) -> Iterable[Defect]:
        info = record.picture.info
        if info is None or info.orientation == 1:
            return ()
        declared = declared_size(record.sample)
        if declared not in (None, info.size) and not (record.policy.is_source and declared == info.upright_size):
            return ()  # Its size is at fault.
        upright, reason = frame_of_boxes(declared, info, record.policy)
        frame = f"; the boxes are in the {'upright' if upright else 'stored'} frame, {reason}" if record.boxes else ""
        return [self.defect(f"it has EXIF orientation {info.orientation}{frame}")]


class ImageOversized(Rule):
    name = "image-oversized"
    severity = "warning"
    finds = "An image of over 8 megapixels."
    symptom = "Loading is slow, and loader workers run out of memory."
    fix = "Convert with `--max-side`."
    errors = ("DataLoader worker (pid ...) is killed by signal: Killed",)
    subject = IMAGES

    def screen(self, batch: InspectedBatch) -> Iterable[Inspection]:
        return [r for r in batch.records if (info := r.picture.info) and info.width * info.height > OVERSIZED_PIXELS]

    def check(self, record: Inspection) -> Iterable[Defect]:
        info = record.picture.info
        if info is None or info.width * info.height <= OVERSIZED_PIXELS:
            return ()
        megabytes = 3 * info.width * info.height / 1e6
        return [self.defect(f"{info.width}x{info.height} takes {megabytes:.0f} MB once decoded")]


@dataclass(eq=False)
class SizeCounts(Tally):
    """The sizes in one pack, series or split."""

    counts: Counter[Size] = field(default_factory=Counter)
    only_size_of_part: dict[int, Size | None] = field(default_factory=dict)

    @functools.cached_property
    def stated(self) -> tuple[str, Size] | None:
        """The path of a pack's `property`, and the size in it."""
        found = read_property(self.origin.file) if self.origin.file else None
        return (found.path, found.size) if found and found.size else None

    @staticmethod
    def group_of(batch: InspectedBatch) -> str | None:
        if not _should_be_uniform(batch):
            return None
        return batch.origin.path if batch.origin.format == "recordio" else batch.origin.series

    def observe(self, batch: InspectedBatch) -> None:
        for info, count in Counter([record.picture.info for record in batch.records]).items():
            if info:
                self.counts[info.size] += count

    def merge(self, other: SizeCounts, part: int, first_record: int) -> None:
        self.counts.update(other.counts)
        self.only_size_of_part[part] = next(iter(other.counts)) if len(other.counts) == 1 else None


def _should_be_uniform(batch: InspectedBatch) -> bool:
    """Detectors resize each image, while faces and the like are often stacked as they are."""
    if batch.origin.contents.description:
        return False  # It states the size, or else that the size varies.
    return batch.origin.task == "classification" or bool(batch.origin.task and batch.origin.stated_classes)


class ImageSizeOdd(Rule):
    name = "image-size-odd"
    finds = (
        "An image whose size is not the one that its pack's `property` states. Where nothing states one, it is a "
        "warning about the few classification images whose size differs from that of all the others."
    )
    symptom = "A loader that does not resize, as InsightFace's does not, cannot stack the batch that holds it."
    fix = "Crop or align the image again. `recordkit repair` leaves out one that contradicts `property`."
    errors = ("stack expects each tensor to be equal size", "Cannot batch tensors with different shapes")
    subject = Subject(_should_be_uniform, IMAGES.test)
    evidence = (SizeCounts,)

    def second_look(self, seen: Observations) -> Iterator[SecondLook]:
        for sizes in seen.each(SizeCounts):
            if len(sizes.counts) < 2:
                continue
            (usual, count), total = sizes.counts.most_common(1)[0], sizes.counts.total()
            if sizes.stated:
                usual = sizes.stated[1]
                check = functools.partial(self._differs, usual, "`property` says", "error")
            elif total >= _FEWEST_IMAGES and total - count <= max(1, _ODD_SHARE * total):
                check = functools.partial(self._differs, usual, f"{count:,} of the {total:,} images are", "warning")
            else:
                continue
            yield SecondLook([part for part, size in sizes.only_size_of_part.items() if size != usual], check)

    def finish(self, seen: Observations) -> Iterator[Located]:
        """Images that all have one size can be stacked, so if `property` has another, it is the one at fault."""
        for sizes in seen.each(SizeCounts):
            if len(sizes.counts) == 1 and sizes.stated and sizes.stated[1] not in sizes.counts:
                path, stated = sizes.stated
                ((width, height),) = sizes.counts
                message = (
                    f"it gives the height {stated[1]} and the width {stated[0]}, but every image has the height "
                    f"{height} and the width {width}"
                )
                yield Location(path), self.defect(message, severity="warning")

    def _differs(self, usual: Size, reason: str, severity: Severity, record: Inspection) -> Iterable[Defect]:
        info = record.picture.info
        if info is None or info.size == usual:
            return ()
        message = f"it is {info.width}x{info.height}, and {reason} {usual[0]}x{usual[1]}"
        return [self.defect(message, severity=severity)]
