"""The rules about an image's size and orientation."""

from __future__ import annotations

from collections.abc import Iterable

from recordkit.core.sample import Defect
from recordkit.rules.images.content import ImageRule
from recordkit.rules.images.picture import declared_size, frame_of_boxes
from recordkit.rules.inspection import InspectedBatch, Inspection
from recordkit.rules.rule import Rule, Subject, Wording, without_boxes
from recordkit.rules.subjects import IMAGES

OVERSIZED_PIXELS = 8_000_000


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
