"""Records with no known keys: tables, token ids, any other Examples and SequenceExamples, and foreign payloads."""

from __future__ import annotations

import copy
import dataclasses
from typing import Any

from recordkit.containers.tfrecord import example
from recordkit.core.sample import Defect, Features, Sample
from recordkit.core.text import Aside
from recordkit.schemas.schema import Decoded, Schema


class AnyExample(Schema):
    name = "example"

    def recognise(self, features: Features) -> Schema | None:
        return self

    def knowing(self, **more: Any) -> AnyExample:
        """This schema for one file, of whose `Contents` more is known."""
        contents = dataclasses.replace(self.contents, **more)
        if contents == self.contents:
            return self
        fitted = copy.copy(self)
        fitted.contents = contents
        return fitted

    def decode(self, payload: bytes) -> Decoded:
        try:
            features = example.parse(payload)
        except ValueError as error:
            return Decoded(Sample(defects=(Defect("unparsable-record", str(error)),)), None, self)
        sample = self.read_sample(features)
        for layout in self.contents.raw:
            if layout.key != self.keys.get("image") and (defect := layout.defect(features)):
                sample.defects += (defect,)
        return Decoded(sample, features, self)

    def read_sample(self, features: Features) -> Sample:
        return Sample()


class AnySequenceExample(AnyExample):
    name = "sequence"

    def recognise(self, features: Features) -> Schema | None:
        return self if any(feature.kind == "sequence" for feature in features.values()) else None


class Foreign(Schema):
    """The payloads are no Examples, as Waymo's frames and Magenta's notes are not."""

    name = "foreign"
    is_parsed = False
    unexamined = Aside("What is inside the records that are no Examples.")
    note = (
        "The records are not tf.train.Examples but data of another type, so only their framing and checksums were "
        "checked. `recordkit.tfrecord.read_records` gives their bytes."
    )


EXAMPLE = AnyExample()
SEQUENCE = AnySequenceExample()
FOREIGN = Foreign()
