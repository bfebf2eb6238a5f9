"""What one look at a sample's image shows. The Images rules share it, since decoding is most of an audit's work."""

from __future__ import annotations

from msgspec import Struct

from recordkit.core.sample import Sample, Size
from recordkit.images.glance import Color, Thumbnail, from_raw, glance, glance_at_pixels
from recordkit.images.probe import ImageError, ImageInfo, probe
from recordkit.images.verdict import Verdict
from recordkit.images.verify import verify
from recordkit.rules.policy import Policy


class Picture(Struct, gc=False):
    info: ImageInfo | None = None
    frame: Size | None = None
    """The width and height that the boxes refer to."""
    upright: bool = False
    """Whether that frame is the one after the EXIF orientation is applied."""
    is_usable: bool = False
    """Whether the whole picture is there and fits its annotation, in whatever format."""
    verdict: Verdict | None = None
    """What the decoders hold against it."""
    error: ImageError | None = None
    """Why even its header cannot be read."""
    only_color: Color | None = None
    """Set if it was decoded and is blank."""
    thumbnail: Thumbnail | None = None
    """Set if near duplicates are looked for, and the picture is whole and not blank."""


def declared_size(sample: Sample) -> Size | None:
    width, height = sample.width, sample.height
    return (width, height) if width and height and width > 0 and height > 0 else None


def look_at(sample: Sample, policy: Policy) -> Picture:
    declared, data = declared_size(sample), sample.image
    if data and sample.raw_shape and (policy.decode or policy.near_duplicates):
        pixels = from_raw(data, sample.raw_shape)
        color, thumbnail = glance_at_pixels(pixels, policy.near_duplicates) if pixels else (None, None)
        return Picture(frame=declared, is_usable=True, only_color=color, thumbnail=thumbnail)
    if not data or sample.raw_shape or (sample.image_format and sample.image_format.lower() == "raw"):
        return Picture(frame=declared, is_usable=bool(data))
    try:
        info = probe(data, policy.max_pixels)
    except ImageError as error:
        return Picture(frame=declared, error=error)
    if policy.decode or policy.near_duplicates:
        verdict, color, thumbnail = glance(data, info, policy.near_duplicates)
    else:
        verdict, color, thumbnail = verify(data, info, False), None, None
    if declared and declared != info.size and declared != info.upright_size:
        return Picture(info, declared, False, False, verdict, None, color, thumbnail)
    upright = info.orientation != 1 and frame_of_boxes(declared, info, policy)[0]
    frame, is_whole = info.upright_size if upright else info.size, not verdict or verdict.is_sound
    return Picture(info, frame, upright, is_whole, verdict, None, color, thumbnail)


def frame_of_boxes(declared: Size | None, info: ImageInfo, policy: Policy) -> tuple[bool, str]:
    """Whether the boxes of an image with an EXIF orientation refer to it upright, and how we know."""
    if policy.exif != "auto":
        return policy.exif == "upright", "as --exif says"
    if declared and info.size != info.upright_size:
        return declared != info.size, "as the declared size shows"
    # Labelling tools show the image upright. A record was trained on as stored.
    return policy.is_source, "by assumption, since nothing tells"
