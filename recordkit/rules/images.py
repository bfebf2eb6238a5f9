"""The Images rules."""

from __future__ import annotations

from typing import NamedTuple

from recordkit.core.sample import Defect, Sample
from recordkit.images.content import describe, image_as_text
from recordkit.images.probe import FORMAT_OF_SUFFIX, ImageError, ImageInfo, TooManyPixelsError, probe, recognise
from recordkit.images.verdict import ALL_DECODERS
from recordkit.images.verify import verify
from recordkit.rules.policy import Policy

OVERSIZED_PIXELS = 8_000_000
PORTABLE_FORMATS = ("jpeg", "png")

Size = tuple[int, int]


class Picture(NamedTuple):
    """What became known about a sample's image."""

    info: ImageInfo | None = None
    frame: Size | None = None
    """The width and height that the boxes refer to."""
    upright: bool = False
    """Whether that frame is the one after the EXIF orientation is applied."""
    is_usable: bool = False
    """Whether the whole picture is there and fits its annotation, in whatever format."""


def check_image(sample: Sample, policy: Policy, defects: list[Defect], hints: list[str]) -> Picture:
    width, height, data = sample.width or 0, sample.height or 0, sample.image
    declared = (width, height) if width > 0 and height > 0 else None
    if data is None or (sample.image_format or "").lower() == "raw":
        return Picture(frame=declared, is_usable=data is not None)
    if not data:
        defects.append(Defect("image-missing", "the image is empty: 0 bytes"))
        return Picture(frame=declared)
    try:
        info = probe(data)
    except ImageError as error:
        defects.append(_unreadable(data, error, hints))
        return Picture(frame=declared)
    is_whole = _check_content(sample, data, info, policy, defects)
    frame, upright, fits = _check_frame(sample, declared, info, policy, defects, hints)
    if info.width * info.height > OVERSIZED_PIXELS:
        megabytes = 3 * info.width * info.height / 1e6
        defects.append(Defect("image-oversized", f"{info.width}x{info.height} takes {megabytes:.0f} MB once decoded"))
    return Picture(info, frame, upright, is_whole and fits)


def _refusal(decoders: tuple[str, ...], cause: str) -> Defect:
    if decoders == ALL_DECODERS:
        return Defect("image-undecodable", f"TensorFlow, OpenCV and Pillow cannot decode it: {cause}")
    return Defect("image-undecodable", f"{' and '.join(decoders)} cannot decode it: {cause}")


def _unreadable(data: bytes, error: ImageError, hints: list[str]) -> Defect:
    if isinstance(error, TooManyPixelsError):
        return Defect("image-undecodable", str(error))
    if image_format := recognise(data):
        return _refusal(ALL_DECODERS, f"it starts as a {image_format.upper()} image, but {error}")
    if image_as_text(data):
        hints.append("images-as-text")
    unknown = f"its {len(data):,} bytes are of no known image format, starting {data[:8].hex(' ')}"
    return _refusal(ALL_DECODERS, f"it is {what}" if (what := describe(data)) else unknown)


def _check_content(sample: Sample, data: bytes, info: ImageInfo, policy: Policy, defects: list[Defect]) -> bool:
    declared = (sample.image_format or "").lower().removeprefix("image/").lstrip(".")
    is_misnamed = bool(declared) and FORMAT_OF_SUFFIX.get("." + declared, declared) != info.format
    verdict = verify(data, info, policy.decode)
    if verdict and not verdict.is_sound:
        defects.append(
            _refusal(verdict.refused_by, verdict.cause)
            if verdict.refused_by
            else Defect("image-damaged", verdict.cause)
        )
        return False
    actual = info.format.upper()
    if verdict and (policy.for_tensorflow or is_misnamed or verdict.refused_by != ("TensorFlow",)):
        defects.append(_refusal(verdict.refused_by, verdict.cause))
    elif policy.trainer == "garden" and info.format in ("gif", "webp"):
        defects.append(_refusal(("Model Garden",), f"TensorFlow gives a {actual} image an extra dimension"))
    elif is_misnamed:
        said = f"its name ends in .{declared}" if policy.is_source else f"image/format says {sample.image_format}"
        defects.append(Defect("image-format-mismatch", f"it is a {actual} image, but {said}"))
    elif policy.for_tensorflow and info.format not in PORTABLE_FORMATS:
        defects.append(
            Defect("image-format-mismatch", f"it is a {actual} image; many pipelines take only JPEG and PNG")
        )
    return True


def _check_frame(
    sample: Sample, declared: Size | None, info: ImageInfo, policy: Policy, defects: list[Defect], hints: list[str]
) -> tuple[Size, bool, bool]:
    """The frame of the boxes, whether it is the upright one, and whether the declared size fits the image."""

    def mismatch(explanation: str = "") -> None:
        sizes = f"declared as {sample.width}x{sample.height}, but the image is {info.width}x{info.height}"
        defects.append(Defect("image-size-mismatch", sizes + explanation))

    if declared and declared != info.size and declared != info.upright_size:
        if declared[::-1] == info.size:
            hints.append("size-exchanged")
        mismatch()
        return declared, False, False
    if not declared and not policy.is_source and 0 in (sample.width, sample.height):
        mismatch()
    if info.orientation == 1:
        return info.size, False, True
    if policy.exif != "auto":
        upright, reason = policy.exif == "upright", "as --exif says"
    elif declared and info.size != info.upright_size:
        upright, reason = declared != info.size, "as the declared size shows"
    else:
        # Labelling tools show the image upright. A record was trained on as stored.
        upright, reason = policy.is_source, "by assumption, since nothing tells"
    if declared and declared != info.size and not policy.is_source:
        mismatch(f" to TensorFlow, which ignores its EXIF orientation {info.orientation}")
    else:
        frame = f"; the boxes are in the {'upright' if upright else 'stored'} frame, {reason}"
        message = f"it has EXIF orientation {info.orientation}" + (frame if sample.objects else "")
        defects.append(Defect("image-rotated", message))
    return info.upright_size if upright else info.size, upright, True
