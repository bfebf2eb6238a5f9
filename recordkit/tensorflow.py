"""Shards as a parsed `tf.data.Dataset`."""

from __future__ import annotations

from typing import Any

from recordkit import storage
from recordkit.core.errors import UsageError, import_extra, require_choice
from recordkit.layout.discovery import usable_files
from recordkit.schemas.catalog import SCHEMAS
from recordkit.schemas.recognition import reconcile, schema_of
from recordkit.schemas.schema import FeatureSpec, Schema

__all__ = ["feature_spec", "load"]


def _specified() -> dict[str, Schema]:
    """The schemas that say which features a record has, by name."""
    return {schema.name: schema for schema in SCHEMAS if schema.feature_spec() and schema.task != "unlabelled"}


def feature_spec(schema: str = "odapi") -> dict[str, Any]:
    """The spec for `tf.io.parse_single_example`. Only the image is required; absent lists parse as empty.

    `schema` is "odapi", "slim", "tfds", "classification" or "tfds-classification".
    """
    require_choice("schema", schema, tuple(_specified()))
    tf = import_extra("tensorflow", "tensorflow")
    dtypes = {"bytes": tf.string, "float": tf.float32, "int64": tf.int64}

    def parser_of(feature: FeatureSpec) -> Any:
        if feature.shape is None:  # This gives a dense list, unlike VarLenFeature.
            return tf.io.FixedLenSequenceFeature([], dtypes[feature.kind], allow_missing=True)
        return tf.io.FixedLenFeature(list(feature.shape), dtypes[feature.kind], feature.default)

    return {key: parser_of(feature) for key, feature in _specified()[schema].feature_spec().items()}


def load(paths: storage.Paths) -> Any:
    """A dataset of dicts by feature key, in the order of the files. Schema and compression are told from the content.

    Images stay encoded. TensorFlow reads the files, so a URL needs a file system that TensorFlow has.
    """
    tf = import_extra("tensorflow", "tensorflow")
    files = usable_files(paths, "tfrecord").files
    names = {schema.name for schema in reconcile(files, [schema_of(file) for file in files])}
    if len(names) > 1 or not names <= set(_specified()):
        raise UsageError(
            f"load needs one of the schemas {', '.join(_specified())}; these shards have {', '.join(sorted(names))}"
        )
    spec = feature_spec(names.pop())
    shards = tf.data.Dataset.from_tensor_slices(
        ([file.path for file in files], [(file.compression or "").upper() for file in files])
    )
    records = shards.flat_map(lambda path, compression: tf.data.TFRecordDataset(path, compression))
    return records.map(lambda record: tf.io.parse_single_example(record, spec), num_parallel_calls=tf.data.AUTOTUNE)
