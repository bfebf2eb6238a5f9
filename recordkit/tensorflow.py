"""Shards as a parsed `tf.data.Dataset`."""

from __future__ import annotations

from typing import Any

from recordkit import storage
from recordkit.core.errors import UsageError, import_extra, require_choice
from recordkit.layout.discovery import usable_files
from recordkit.schemas import keys
from recordkit.schemas.encode import SHA256_KEY
from recordkit.schemas.records import reconcile, schema_of

__all__ = ["feature_spec", "load"]

_SCHEMAS = {
    schema.name: schema for schema in (keys.ODAPI, keys.SLIM, keys.TFDS, keys.CLASSIFICATION, keys.TFDS_CLASSIFICATION)
}
_DEFAULTS: dict[str, Any] = {
    "image": None,
    **dict.fromkeys(("name", "image_id", "image_format", "label_name"), b""),
    **dict.fromkeys(("width", "height", "number", "label"), -1),
}


def feature_spec(schema: str = "odapi") -> dict[str, Any]:
    """The spec for `tf.io.parse_single_example`. Only the image is required; absent lists parse as empty.

    `schema` is "odapi", "slim", "tfds", "classification" or "tfds-classification".
    """
    require_choice("schema", schema, tuple(_SCHEMAS))
    tf = import_extra("tensorflow", "tensorflow")
    dtypes = {"bytes": tf.string, "float": tf.float32, "int64": tf.int64}

    def variable(dtype: Any) -> Any:
        return tf.io.FixedLenSequenceFeature([], dtype, allow_missing=True)  # Dense, unlike VarLenFeature.

    spec = {
        key: tf.io.FixedLenFeature([], dtypes[kind], _DEFAULTS[role]) if role in _DEFAULTS else variable(dtypes[kind])
        for role, key, kind in _SCHEMAS[schema].fields
    }
    if schema == "odapi":
        spec[SHA256_KEY] = tf.io.FixedLenFeature([], tf.string, b"")
        spec |= {keys.KEYPOINT + "num": variable(tf.int64), keys.KEYPOINT + "text": variable(tf.string)}
    elif schema == "slim":
        spec["image/channels"] = tf.io.FixedLenFeature([], tf.int64, 3)
        spec["image/shape"] = tf.io.FixedLenFeature([3], tf.int64, [-1, -1, 3])
    return spec


def load(paths: storage.Paths) -> Any:
    """A dataset of dicts by feature key, in the order of the files. Schema and compression are told from the content.

    Images stay encoded. TensorFlow reads the files, so a URL needs a file system that TensorFlow has.
    """
    tf = import_extra("tensorflow", "tensorflow")
    files = usable_files(paths, "tfrecord").files
    names = {schema.name for schema in reconcile(files, [schema_of(file) for file in files])}
    if len(names) > 1 or not names <= set(_SCHEMAS):
        raise UsageError(
            f"load needs one of the schemas {', '.join(_SCHEMAS)}; these shards have {', '.join(sorted(names))}"
        )
    spec = feature_spec(names.pop())
    shards = tf.data.Dataset.from_tensor_slices(
        ([file.path for file in files], [(file.compression or "").upper() for file in files])
    )
    records = shards.flat_map(lambda path, compression: tf.data.TFRecordDataset(path, compression))
    return records.map(lambda record: tf.io.parse_single_example(record, spec), num_parallel_calls=tf.data.AUTOTUNE)
