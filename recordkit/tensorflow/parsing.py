"""From payloads to dicts of tensors, by a schema's features or by a spec."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from recordkit.core.errors import UsageError
from recordkit.schemas.catalog import SCHEMAS
from recordkit.schemas.schema import FeatureSpec, Schema
from recordkit.specs import spec as specs
from recordkit.specs.profile import infer_spec
from recordkit.tensorflow.shards import Shards

_DTYPES = {"bytes": "string", "float": "float32", "int64": "int64"}


def specified_schemas() -> dict[str, Schema]:
    """The schemas that say which features a record has, by name."""
    return {schema.name: schema for schema in SCHEMAS if schema.feature_spec() and schema.task != "unlabelled"}


@dataclass
class Parser:
    tf: Any
    features: dict[str, FeatureSpec]
    feature_lists: dict[str, FeatureSpec] = field(default_factory=dict)
    """The feature lists of a SequenceExample. Each shape is that of one step."""
    image_keys: list[str] = field(default_factory=list)
    """The features that hold one encoded image each."""

    def parsed(self, records: Any, batch_size: int | None) -> Any:
        parallel = self.tf.data.AUTOTUNE
        if batch_size is None:
            return records.map(self.parse_one, parallel)
        if self.feature_lists:
            return records.map(self.parse_one, parallel).ragged_batch(batch_size)
        # Parsing a whole batch in one call is many times as fast, for small records.
        features = self.context(is_batched=True)
        return records.batch(batch_size).map(lambda batch: self.tf.io.parse_example(batch, features), parallel)

    def parse_one(self, payload: Any) -> dict[str, Any]:
        if not self.feature_lists:
            return dict(self.tf.io.parse_single_example(payload, self.context()))
        lists = {key: self._list_parser(feature) for key, feature in self.feature_lists.items()}
        context, steps = self.tf.io.parse_single_sequence_example(payload, self.context(is_batched=True), lists)
        return {**context, **steps}

    def context(self, is_batched: bool = False) -> dict[str, Any]:
        """TensorFlow's description of the features."""
        return {key: self._parser(feature, is_batched) for key, feature in self.features.items()}

    def _parser(self, feature: FeatureSpec, is_batched: bool) -> Any:
        io, dtype = self.tf.io, self.tf.as_dtype(_DTYPES[feature.kind])
        if feature.shape is not None:
            return io.FixedLenFeature(list(feature.shape), dtype, feature.default)
        # For one record, both give a dense list. In a batch, the second would pad it with zeros that look like data.
        if is_batched:
            return io.RaggedFeature(dtype, row_splits_dtype=self.tf.int64)
        return io.FixedLenSequenceFeature([], dtype, allow_missing=True)

    def _list_parser(self, feature: FeatureSpec) -> Any:
        io, dtype = self.tf.io, self.tf.as_dtype(_DTYPES[feature.kind])
        if feature.shape is None:
            return io.RaggedFeature(dtype, row_splits_dtype=self.tf.int64)
        return io.FixedLenSequenceFeature(list(feature.shape), dtype, allow_missing=True)


def parser_for(tf: Any, shards: Shards, given: Any) -> Parser:
    """A parser that follows the given spec, or else the schema, or else what the first records hold."""
    if given is None and any(schema.name in specified_schemas() for schema in shards.schemas):
        return Parser(tf, shards.schema.feature_spec())
    spec = infer_spec(shards.files) if given is None else specs.read(given)
    if not spec.features:
        raise UsageError(f"{spec.source} of {shards.where} have no feature" if given is None else "the spec is empty")
    return _parser_of_spec(tf, spec.features)


def _parser_of_spec(tf: Any, features: Mapping[str, specs.Expected]) -> Parser:
    parser = Parser(tf, {})
    for key, expected in features.items():
        # A feature that may be absent is a list, since any default value would look like data.
        shape: tuple[int, ...] | None = None
        if expected.length and (expected.required or expected.sequence):
            shape = () if expected.length == 1 else (expected.length,)
        (parser.feature_lists if expected.sequence else parser.features)[key] = FeatureSpec(expected.kind, shape)
        if expected.image and shape == () and not expected.sequence:
            parser.image_keys.append(key)
    return parser
