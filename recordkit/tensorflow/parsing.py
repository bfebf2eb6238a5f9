"""From payloads to dicts of tensors, by a schema's features or by a spec."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from recordkit.core.errors import UsageError
from recordkit.datasets.shard_set import ShardSet
from recordkit.schemas.catalog import SCHEMAS
from recordkit.schemas.schema import FeatureSpec, Schema
from recordkit.specs import spec as specs
from recordkit.specs.profile import infer_spec
from recordkit.tensorflow.library import tf

_DTYPES = {"bytes": "string", "float": "float32", "int64": "int64"}


def specified_schemas() -> dict[str, Schema]:
    """The schemas that say which features a record has, by name."""
    return {schema.name: schema for schema in SCHEMAS if schema.feature_spec() and schema.task != "unlabelled"}


def schema_of_all(shards: ShardSet) -> Schema:
    """Raises UsageError unless all shards have the same."""
    schemas = list(dict.fromkeys(shards.schemas))
    if len(schemas) > 1:
        names = " and ".join(schema.name for schema in schemas)
        raise UsageError(f"{shards.where} mix the schemas {names}; load them apart")
    return schemas[0]


@dataclass
class Parser:
    features: dict[str, FeatureSpec]
    feature_lists: dict[str, FeatureSpec] = field(default_factory=dict)
    """The feature lists of a SequenceExample. Each shape is that of one step."""
    image_keys: list[str] = field(default_factory=list)
    """The features that hold one encoded image each."""

    def parsed(self, records: Any, batch_size: int | None) -> Any:
        if batch_size is None:
            return records.map(self.parse_one, tf.data.AUTOTUNE)
        if self.feature_lists:
            return records.map(self.parse_one, tf.data.AUTOTUNE).ragged_batch(batch_size)
        # Parsing a whole batch in one call is many times as fast, for small records.
        features = self.context(is_batched=True)
        return records.batch(batch_size).map(lambda batch: tf.io.parse_example(batch, features), tf.data.AUTOTUNE)

    def parse_one(self, payload: Any) -> dict[str, Any]:
        if not self.feature_lists:
            return dict(tf.io.parse_single_example(payload, self.context()))
        lists = {key: _of_steps(feature) for key, feature in self.feature_lists.items()}
        context, steps = tf.io.parse_single_sequence_example(payload, self.context(is_batched=True), lists)
        return {**context, **steps}

    def context(self, is_batched: bool = False) -> dict[str, Any]:
        """TensorFlow's description of the features."""
        return {key: _of_values(feature, is_batched) for key, feature in self.features.items()}


def _of_values(feature: FeatureSpec, is_batched: bool) -> Any:
    dtype = tf.as_dtype(_DTYPES[feature.kind])
    if feature.shape is not None:
        return tf.io.FixedLenFeature(list(feature.shape), dtype, feature.default)
    # For one record, both give a dense list. In a batch, the second would pad it with zeros that look like data.
    return _of_steps(feature if is_batched else FeatureSpec(feature.kind, ()))


def _of_steps(feature: FeatureSpec) -> Any:
    dtype = tf.as_dtype(_DTYPES[feature.kind])
    if feature.shape is None:
        return tf.io.RaggedFeature(dtype, row_splits_dtype=tf.int64)
    return tf.io.FixedLenSequenceFeature(list(feature.shape), dtype, allow_missing=True)


def parser_for(shards: ShardSet, given: Any) -> Parser:
    """A parser that follows the given spec, or else the schema, or else what the first records hold."""
    if given is None and specified_schemas().keys() & {schema.name for schema in shards.schemas}:
        return Parser(schema_of_all(shards).feature_spec())
    spec, parser = infer_spec(shards.files) if given is None else specs.read(given), Parser({})
    if not spec.features:
        raise UsageError(f"{spec.source} of {shards.where} have no feature" if given is None else "the spec is empty")
    for key, expected in spec.features.items():
        # A feature that may be absent is a list, since any default value would look like data.
        shape: tuple[int, ...] | None = None
        if expected.length and (expected.required or expected.sequence):
            shape = () if expected.length == 1 else (expected.length,)
        (parser.feature_lists if expected.sequence else parser.features)[key] = FeatureSpec(expected.kind, shape)
        if expected.image and shape == () and not expected.sequence:
            parser.image_keys.append(key)
    return parser
