"""The records that rules about pixels can examine, in an image file or not."""

from recordkit.rules.inspection import Inspection
from recordkit.rules.rule import Subject
from recordkit.rules.subjects import IMAGES


def has_pixels(record: Inspection) -> object:
    return record.picture.info or (record.sample.raw_shape and record.sample.image)


PICTURES = Subject(IMAGES.applies, has_pixels)
"""The records with an image whose header can be read, or with raw pixels of a stated size."""
