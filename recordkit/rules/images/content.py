"""The rules about an image's bytes: whether they are there, whether they decode, and in what format."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from recordkit.core.findings import Located
from recordkit.core.sample import Defect, Location, Sample
from recordkit.images.content import describe
from recordkit.images.probe import FORMAT_OF_SUFFIX, ImageError, ImageInfo, TooManyPixelsError, recognise
from recordkit.images.verdict import ALL_DECODERS
from recordkit.rules.files.packs import ranges_in_place_of_images
from recordkit.rules.files.scans import PackScan
from recordkit.rules.inspection import InspectedBatch, Inspection
from recordkit.rules.policy import FixOptions
from recordkit.rules.rule import Observations, Rule, Subject, Wording
from recordkit.rules.subjects import IMAGE_RECORDS, IMAGES, PIXELS


def _is_unusual(record: Inspection) -> bool:
    """False for a sound, upright JPEG or PNG of the format and size that its record gives it, as nearly all are."""
    picture, sample = record.picture, record.sample
    if (info := picture.info) is None:
        return picture.error is not None
    return (
        picture.verdict is not None
        or info.orientation != 1
        or info.format not in ("jpeg", "png")
        or sample.image_format not in (None, info.format)
        or sample.width not in (None, info.width)
        or sample.height not in (None, info.height)
    )


class ImageRule(Rule):
    subject = IMAGES

    def screen(self, batch: InspectedBatch) -> Iterable[Inspection]:
        return batch.having(_is_unusual)

    def action(self, defect: Defect, record: Inspection | None, fixes: FixOptions) -> str | None:
        """A picture that is whole is saved anew, where the job may do that."""
        if record is not None and record.picture.is_usable and fixes.change_images:
            return "changed"
        return super().action(defect, record, fixes)


class ImageMissing(Rule):
    name = "image-missing"
    finds = (
        "A record whose image is empty, or an annotation whose image file is not there. Under a key of your own, "
        "where the image may be optional, it is a warning."
    )
    symptom = "Decoding fails at that record."
    fix = "Export again with the images, or point `--images` at them."
    errors = ("Input is empty", "!buf.empty() in function 'imdecode_'")
    subject = IMAGE_RECORDS
    on_warning = "refused"
    evidence = (PackScan,)

    def screen(self, batch: InspectedBatch) -> Iterable[Inspection]:
        return [record for record in batch.records if not record.sample.image]

    def check(self, record: Inspection) -> Iterable[Defect]:
        if record.sample.image != b"":
            return ()
        is_inferred = record.record.schema and record.record.schema.is_guessed and not record.policy.spec
        return [self.defect("the image is empty: 0 bytes", severity="warning" if is_inferred else None)]

    def finish(self, seen: Observations) -> Iterator[Located]:
        for scan in seen.each(PackScan):
            for entry in ranges_in_place_of_images(scan):
                yield Location(scan.file.path, entry.key, entry.offset), NO_IMAGE


NO_IMAGE = ImageMissing().defect("the record has two labels and no image")


class ImageUndecodable(ImageRule):
    name = "image-undecodable"
    finds = "An image that TensorFlow, OpenCV or Pillow refuses; the message says which. Also one over the pixel limit."
    symptom = "Training or validation dies when it gets there, perhaps after a whole epoch."
    fix = (
        "Replace the file. The converters and `recordkit repair` save a sound picture as PNG and leave out a broken "
        "one."
    )
    errors = (
        "Unknown image file format",
        "Invalid JPEG data or crop window",
        "'NoneType' object has no attribute 'shape'",
        "image file is truncated",
    )
    subject = Subject(IMAGES.applies, lambda record: record.picture.info or record.picture.error)
    uses_pixels = True

    def examined(self, batch: InspectedBatch) -> int:
        count = IMAGES.count(batch)
        return count if count == len(batch) else super().examined(batch)

    def check(self, record: Inspection) -> Iterable[Defect]:
        if error := record.picture.error:
            return [self.defect(_unreadable(record.sample.image or b"", error))]
        refusal = _refusal_of(record)
        return [self.defect(refusal)] if refusal else ()

    def mend(self, defect: Defect, record: Inspection | None, fixes: FixOptions) -> Defect:
        mended = super().mend(defect, record, fixes)
        # A sound picture in a format that not all decoders know is no error once it is saved in another.
        is_saved = mended.action == "changed"
        return Defect(ImageFormatMismatch.name, defect.message, action="changed") if is_saved else mended


class ImageDamaged(ImageRule):
    name = "image-damaged"
    finds = "An image that decodes although part of its pixels is lost."
    symptom = "Nothing fails. The model trains on a half-grey or shifted picture."
    fix = "Replace the file. The converters and `recordkit repair` leave it out."
    errors = ("Corrupt JPEG data: premature end of data segment",)
    needs = PIXELS
    uses_pixels = True

    def check(self, record: Inspection) -> Iterable[Defect]:
        verdict = record.picture.verdict
        return [self.defect(verdict.cause)] if verdict and not (verdict.is_sound or verdict.refused_by) else ()


class ImageFormatMismatch(ImageRule):
    name = "image-format-mismatch"
    severity = "warning"
    finds = (
        "An image whose format is not the one that its name or `image/format` gives, or that is neither JPEG nor PNG."
    )
    symptom = (
        "JPEG-only operations refuse it. GIF and WebP decode with an extra dimension, and older OpenCV gives None "
        "for GIF."
    )
    fix = "The converters and `recordkit repair` save other formats as PNG, and make `image/format` true."
    wordings = {
        "source": Wording(fix="Save it as a JPEG or PNG under the right suffix. A conversion to shards does that."),
    }
    errors = ("Not a JPEG file: starts with", "'images' must have either 3 or 4 dimensions")

    def check(self, record: Inspection) -> Iterable[Defect]:
        info, verdict, declared = record.picture.info, record.picture.verdict, record.sample.image_format
        if info is None or (info.format == info.portable_format and declared in (None, info.format)):
            return ()
        if (verdict and not verdict.is_sound) or _refusal_of(record):
            return ()  # It has a graver finding.
        if _is_misnamed(record.sample, info):
            said = f"its name ends in .{declared}" if record.policy.is_source else f"image/format says {declared}"
            return [self.defect(f"it is a {info.format.upper()} image, but {said}")]
        if record.policy.for_tensorflow and info.format != info.portable_format:
            return [self.defect(f"it is a {info.format.upper()} image; many pipelines take only JPEG and PNG")]
        return ()


def _is_misnamed(sample: Sample, info: ImageInfo) -> bool:
    declared = (sample.image_format or "").lower().removeprefix("image/").lstrip(".")
    return bool(declared) and FORMAT_OF_SUFFIX.get("." + declared, declared) != info.format


def _refusal_of(record: Inspection) -> str | None:
    """Who refuses the image and why, if one of its readers would."""
    info, verdict, trainer = record.picture.info, record.picture.verdict, record.policy.trainer
    if info is None:
        return None
    if verdict and verdict.refused_by:
        matters_only_to_tensorflow = verdict.is_sound and verdict.refused_by == ("TensorFlow",)
        if not matters_only_to_tensorflow or record.policy.for_tensorflow or _is_misnamed(record.sample, info):
            return _refusal(verdict.refused_by, verdict.cause)
    elif trainer and not verdict and info.format in trainer.refused_formats:
        return _refusal((trainer.title,), f"TensorFlow gives a {info.format.upper()} image an extra dimension")
    return None


def _refusal(decoders: tuple[str, ...], cause: str) -> str:
    if decoders == ALL_DECODERS:
        return f"TensorFlow, OpenCV and Pillow cannot decode it: {cause}"
    return f"{' and '.join(decoders)} cannot decode it: {cause}"


def _unreadable(data: bytes, error: ImageError) -> str:
    if isinstance(error, TooManyPixelsError):
        return str(error)
    if image_format := recognise(data):
        return _refusal(ALL_DECODERS, f"it starts as a {image_format.upper()} image, but {error}")
    unknown = f"its {len(data):,} bytes are of no known image format, starting {data[:8].hex(' ')}"
    return _refusal(ALL_DECODERS, f"it is {what}" if (what := describe(data)) else unknown)
