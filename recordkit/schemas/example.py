"""Examples and SequenceExamples with any keys: tables, token ids, and whatever else holds no known image."""

from __future__ import annotations

from recordkit.containers.tfrecord import example
from recordkit.core.sample import Defect, Features, Sample
from recordkit.schemas.schema import Decoded, Schema


class AnyExample(Schema):
    name = "example"
    unexamined = "The lengths and values of the features: no known schema fits, so only their kinds were compared."

    def recognise(self, features: Features) -> Schema | None:
        return self

    def decode(self, payload: bytes) -> Decoded:
        try:
            features = example.parse(payload)
        except ValueError as error:
            return Decoded(Sample(defects=(Defect("unparsable-record", str(error)),)), None, self)
        return Decoded(self.read_sample(features), features, self)

    def read_sample(self, features: Features) -> Sample:
        return Sample()


class AnySequenceExample(AnyExample):
    name = "sequence"

    def recognise(self, features: Features) -> Schema | None:
        return self if any(feature.kind == "sequence" for feature in features.values()) else None


EXAMPLE = AnyExample()
SEQUENCE = AnySequenceExample()
