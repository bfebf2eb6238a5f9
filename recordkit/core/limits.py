"""Limits on what a file may ask of us. Those that users can reach live in the environment, which workers inherit."""

import os

from recordkit.core.errors import UsageError

MAX_PIXELS_VARIABLE = "RECORDKIT_MAX_PIXELS"
MAX_RECORD_MB_VARIABLE = "RECORDKIT_MAX_RECORD_MB"

DEFAULT_MAX_PIXELS = 178_956_970  # Where Pillow, and so most training code, refuses to open an image.
DEFAULT_MAX_RECORD_MB = 256
DEFAULT_MAX_LOSS = 25.0  # Percent.
MAX_NESTING = 100
MAX_YAML_ALIASES = 100
MAX_YAML_ALIASED_VALUES = 100_000
MAX_TEXT_BYTES = 64 << 20  # One XML, YAML, label or label map file.
MAX_LISTING_BYTES = 1 << 30  # One CSV, CVAT, exclude or verification file, which covers a whole dataset.
MAX_OUTLINE_PIXELS = 2_000_000  # pycocotools takes about 80 bytes for each pixel of a polygon's outline.
MAX_MASK_BYTES = 32 << 30  # All masks of one image, before compression.


def max_pixels() -> int:
    return _setting(MAX_PIXELS_VARIABLE, DEFAULT_MAX_PIXELS)


def max_record_bytes() -> int:
    return _setting(MAX_RECORD_MB_VARIABLE, DEFAULT_MAX_RECORD_MB) << 20


def is_over_record_limit(size: int) -> bool:
    return size > 1 << 20 and size > max_record_bytes()  # Most records are spared the look at the environment.


def describe_record_limit(size: int) -> str:
    return (
        f"{size:,} bytes is over the limit of {max_record_bytes() >> 20} MB for one record; "
        f"raise it with --max-record-mb or {MAX_RECORD_MB_VARIABLE}"
    )


def overrides() -> dict[str, str]:
    """The limits that were changed, for workers on other machines."""
    return {name: os.environ[name] for name in (MAX_PIXELS_VARIABLE, MAX_RECORD_MB_VARIABLE) if name in os.environ}


def _setting(variable: str, default: int) -> int:
    text = os.environ.get(variable)
    if not text:
        return default
    if not text.isdecimal():
        raise UsageError(f"{variable} must be a whole number, not {text!r}")
    return int(text)
