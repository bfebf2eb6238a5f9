"""Examples and SequenceExamples with any keys: tables, token ids, and whatever else holds no known image."""

from __future__ import annotations

import copy
import dataclasses
from typing import Any

from recordkit.containers.tfrecord import example
from recordkit.core.sample import Defect, Features, Sample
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


EXAMPLE = AnyExample()
SEQUENCE = AnySequenceExample()
