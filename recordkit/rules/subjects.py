"""The subjects and needs that several rules share."""

from recordkit.core.text import Aside
from recordkit.rules.inspection import Inspection
from recordkit.rules.rule import Need, Subject


def has_pixels(record: Inspection) -> object:
    return record.picture.info or (record.sample.raw_shape and record.sample.image)


ALL_RECORDS = Subject(lambda batch: True)
FILE_RECORDS = Subject(lambda batch: batch.origin.file)
EXAMPLES = Subject(
    lambda batch: batch.origin.format != "recordio" and batch.origin.schema and batch.origin.schema.is_parsed
)
IMAGE_RECORDS = Subject(lambda batch: batch.origin.task)
"""The records that should have an image."""
IMAGES = Subject(lambda batch: batch.origin.task, lambda record: record.picture.info)
"""The records whose image has a header that can be read."""
PICTURES = Subject(lambda batch: batch.origin.task, has_pixels)
"""Those, and the records with raw pixels of a stated size."""
ANNOTATED = Subject(lambda batch: batch.origin.task, lambda record: record.sample.objects is not None)
BOXES = Subject(lambda batch: batch.origin.task, lambda record: record.boxes)
CLASSES = Subject(lambda batch: batch.origin.task, lambda record: record.boxes or record.sample.class_keys())

FAST_NOTE = Aside("With --fast, images were judged by their headers and ends, and not decoded.")

PIXELS = Need(
    lambda policy: policy.decode,
    "Images were not decoded, so damage inside them is unseen ({rules}); leave out --fast.",
    is_extra=False,
)
TRAINER = Need(lambda policy: policy.trainer, "What a trainer needs ({rules}); name yours with --trainer.")
BATCH_SIZE = Need(
    lambda policy: policy.batch_size, "What a batch size leads to ({rules}); give yours with --batch-size."
)
