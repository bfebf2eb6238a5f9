"""Shards as a `tf.data.Dataset`."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from recordkit import storage
from recordkit.core.errors import BadRecordError, UsageError, import_extra, require_at_least, require_choice
from recordkit.core.numbers import width_and_height
from recordkit.datasets.shard_set import ShardSet
from recordkit.layout.chosen_split import Split
from recordkit.tensorflow import decoding, parsing
from recordkit.tensorflow.library import tf

__all__ = ["feature_spec", "load"]

_SHUFFLE_BYTES = 512 << 20
_MOST_SHUFFLED_RECORDS = 1_000_000
_COMPRESSION_RATIO = 4  # A guess, which only sizes the buffer.
_FILES_MIXED = 32
_NO_EXAMPLE = b"\xff"


def feature_spec(schema: str = "odapi") -> dict[str, Any]:
    """The spec for `tf.io.parse_single_example`. Only image and class mask are required; absent lists parse as empty.

    `schema` is "odapi", "slim", "tfds", "classification", "tfds-classification" or "segmentation".
    """
    known = parsing.specified_schemas()
    require_choice("schema", schema, tuple(known))
    return parsing.Parser(known[schema].feature_spec()).context()


def load(
    paths: storage.Paths,
    *,
    split: Split = None,
    decode: bool | None = None,
    size: int | Sequence[int] | None = None,
    batch_size: int | None = None,
    shuffle: bool = False,
    seed: int | None = 0,
    spec: storage.PathLike | Mapping[str, Any] | None = None,
) -> Any:
    """A `tf.data.Dataset` that knows its length. Schema and compression are recognised from the content.

    Without options, it gives a dict by feature key for each record, in the order of the files, and images stay
    encoded. TensorFlow reads the files, so a URL needs a file system that TensorFlow has.

    Args:
        paths: Files, folders, globs or NAME@16.
        split: Read only this split, such as "train", or these splits. Mixing splits without it gives a warning.
        decode: Give `(image, target)`, as `model.fit` takes them. The image is RGB, as float32 from 0 to 255. The
            target is a class id, a mask of class ids, or a dict of "boxes" (xmin, ymin, xmax, ymax in pixels) and
            "labels", without crowds. Records of no known schema stay dicts, in which the images are decoded.
        size: Stretch the images to this (height, width), or one number for both. It implies `decode`.
        batch_size: Give batches; the last may be smaller. Boxes are padded with -1, and other lists of varying
            length become ragged tensors.
        shuffle: Mix the records, in a new order for each epoch.
        seed: The seed of that order. None takes a new one in each run.
        spec: A file or dict as `recordkit info --save-spec` writes it. Without one, the features are those of the
            schema, or else those that the records hold: the first ones, in a large dataset.
    """
    import_extra("tensorflow", "tensorflow")
    require_at_least("batch_size", batch_size, 1)
    if size is not None and decode is False:
        raise UsageError("size resizes decoded images, so it cannot go with decode=False")
    height_and_width = None if size is None else width_and_height(size)[::-1]
    found = ShardSet(paths, split, checks_sizes=False)
    records = _records(found, shuffle, seed)
    if decode or size is not None:
        dataset = decoding.decoded(records, found, spec, height_and_width, batch_size)
    else:
        dataset = parsing.parser_for(found, spec).parsed(records, batch_size)
    return dataset if batch_size is None else dataset.prefetch(tf.data.AUTOTUNE)


def _records(shards: ShardSet, shuffle: bool, seed: int | None) -> Any:
    """A dataset of the payloads, in order or mixed."""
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
