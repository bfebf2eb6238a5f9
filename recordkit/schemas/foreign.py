"""TFRecord files whose payloads are no Examples, such as Waymo's frames and Magenta's notes."""

from __future__ import annotations

from recordkit.core.text import Aside
from recordkit.schemas.schema import Schema


class Foreign(Schema):
    name = "foreign"
    is_parsed = False
    unexamined = Aside("What is inside the records that are no Examples.")
    note = (
        "The records are not tf.train.Examples but data of another type, so only their framing and checksums were "
        "checked. `recordkit.tfrecord.read_records` gives their bytes."
    )


FOREIGN = Foreign()
