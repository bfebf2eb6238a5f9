"""The rule about a few images whose size is not that of all the others."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from recordkit.core.findings import Located
from recordkit.core.sample import Defect, Location, Severity, Size
from recordkit.layout.packs import read_property
from recordkit.rules.inspection import InspectedBatch, Inspection
from recordkit.rules.rule import Observations, Rule, SecondLook, Subject, Tally
from recordkit.rules.subjects import IMAGES

_FEWEST_IMAGES = 10
_ODD_SHARE = 0.05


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
