"""The payloads of the shards that `load` reads, in order or mixed, and their one schema."""

from __future__ import annotations

import warnings
from typing import Any

from recordkit import storage
from recordkit.core.errors import BadRecordError, UsageError
from recordkit.datasets.shard_set import ShardSet
from recordkit.schemas.schema import Schema
from recordkit.tensorflow.library import tf

_SHUFFLE_BYTES = 512 << 20
_MOST_SHUFFLED_RECORDS = 1_000_000
_COMPRESSION_RATIO = 4  # A guess, which only sizes the buffer.
_FILES_MIXED = 32
_NO_EXAMPLE = b"\xff"


def schema_of_all(shards: ShardSet) -> Schema:
    """Raises UsageError unless all shards have the same."""
    schemas = list(dict.fromkeys(shards.schemas))
    if len(schemas) > 1:
        names = " and ".join(schema.name for schema in schemas)
        raise UsageError(f"{shards.where} mix the schemas {names}; load them apart")
    return schemas[0]


def records(shards: ShardSet, shuffle: bool, seed: int | None) -> Any:
    """A dataset of the payloads."""
    paths, compressions = [file.path for file in shards.files], [file.compression or "" for file in shards.files]
    for zipped in filter(storage.is_zip_member, paths):
        raise UsageError(
            f"TensorFlow cannot read {zipped} inside its zip; unpack the zip, "
            "or run `recordkit convert ZIP -o shards` and load those"
        )
    files = tf.data.Dataset.from_tensor_slices((paths, list(map(str.upper, compressions))))

    def read(path: Any, compression: Any) -> Any:
        return tf.data.TFRecordDataset(path, compression)

    if shuffle:
        payloads = files.shuffle(len(paths), seed).interleave(read, min(len(paths), _FILES_MIXED))
    else:
        payloads = files.flat_map(read)
    try:
        count = sum(shards.counts(strict=True))
    except BadRecordError as error:
        warnings.warn(f"The dataset's length is unknown. {error}", stacklevel=3)
        count = None
    else:
        # This states the length. `assert_cardinality` would too, but under `ignore_errors` it never ends if a
        # record is lost. Here a lost record becomes one that does not parse.
        payloads = payloads.concatenate(tf.data.Dataset.from_tensors(_NO_EXAMPLE).repeat()).take(count)
    return payloads.shuffle(_buffer_size(shards, count), seed) if shuffle else payloads


def _buffer_size(shards: ShardSet, count: int | None) -> int:
    """All the records, if they fit in memory."""
    size = sum(file.stored.size * (_COMPRESSION_RATIO if file.compression else 1) for file in shards.files)
    return 1000 if not count else max(2, min(count, _MOST_SHUFFLED_RECORDS, count * _SHUFFLE_BYTES // size))
