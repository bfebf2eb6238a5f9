"""How records are judged and mended on their way to any target, and the options that say so."""

from __future__ import annotations

from dataclasses import replace

from recordkit.core.errors import UsageError
from recordkit.options.option import Option, Settings, count_option
from recordkit.options.shared import FAST, KEEP_EMPTY, MASKS
from recordkit.rules.boxes.readings import BOX_READING
from recordkit.rules.policy import FixOptions, Policy
from recordkit.schemas.batch import Origin
from recordkit.targets.target import Job


def _quality(value: int) -> int:
    if not 1 <= value <= 100:
        raise UsageError(f"--quality is a JPEG quality from 1 to 100, not {value}")
    return value


MAX_SIDE = count_option("max_side", "Scale larger images down to this longer side.", "PIXELS", topic="images")
SHORT_SIDE = count_option("short_side", "Scale larger images down to this shorter side.", "PIXELS", topic="images")
QUALITY: Option[int | None] = Option(
    "quality", int, None, "Save every 8-bit image as a JPEG of this quality.", "N", parse=_quality, topic="images"
)
EXIF = Option(
    "exif",
    str,
    "auto",
    "For an image with an EXIF orientation: whether its boxes refer to the stored or the upright picture.",
    choices=lambda: ("auto", "stored", "upright"),
    topic="images",
)
MIN_BOX_SIZE: Option[float | None] = Option(
    "min_box_size",
    float,
    None,
    "Leave out the objects that are narrower or lower than this in the image that is written.",
    "PIXELS",
    minimum=0,
    topic="choosing",
)
IMAGE_OPTIONS = (MAX_SIDE, SHORT_SIDE, QUALITY, EXIF)


def changes_images(settings: Settings) -> bool:
    """Whether the user has asked for any change to the images."""
    return any(settings.is_changed(option) for option in IMAGE_OPTIONS)


def checks_for(job: Job, origin: Origin) -> tuple[Policy, FixOptions]:
    """What the options say about the records of one origin. A target adjusts these to its format."""
    settings, classes = job.settings, job.inputs.classes
    policy = Policy(decode=not settings[FAST], exif=settings[EXIF], masks="required" if settings[MASKS] else "ignored")
    # The table of classes has judged every label that was indexed. The rules judge those of records that were not.
    own = job.inputs.own_classes.get(origin.path)
    labels = classes.labels if own and own.keys is None and classes.labels.names else None
    policy = replace(policy.for_origin(origin), first_label=classes.numbering.first_id, label_map=labels)
    fixes = FixOptions(keep_empty=settings[KEEP_EMPTY], max_side=settings[MAX_SIDE], draw_masks=settings[MASKS])
    fixes = replace(fixes, short_side=settings[SHORT_SIDE], quality=settings[QUALITY])
    return policy, replace(fixes, min_box_size=settings[MIN_BOX_SIZE], reading=settings[BOX_READING])
