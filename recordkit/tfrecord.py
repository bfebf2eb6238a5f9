"""Reading and writing TFRecord files and Examples, without TensorFlow."""

from __future__ import annotations

import contextlib
import numbers
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

from recordkit import storage
from recordkit.containers import tfrecord
from recordkit.containers.compression import COMPRESSIONS
from recordkit.containers.tfrecord import arrays
from recordkit.containers.tfrecord.encoding import serialize
from recordkit.core.errors import BadRecordError, RecordkitError, UsageError, bad_record, require_choice
from recordkit.core.sample import Defect
from recordkit.layout.discovery import usable_files
from recordkit.specs import spec as specs
from recordkit.specs.batches import BatchReader

__all__ = ["RecordWriter", "parse_example", "read_batches", "read_records", "serialize_example"]


def read_records(paths: storage.Paths) -> Iterator[bytes]:
    """The payload of each record, with both checksums verified. Compression is recognised from the content.

    Raises BadRecordError at the first damage, also at a cut that TensorFlow would take for the end of the file.
    """
    for file in usable_files(paths, "tfrecord", allow_empty=True).files:
        for record, (offset, _, payload) in enumerate(file.scan()):
            if isinstance(payload, Defect):
                raise bad_record(payload, file.path, record, offset)
            yield payload


def read_batches(
    paths: storage.Paths,
    batch_size: int,
    *,
    keys: Sequence[str] | None = None,
    spec: storage.PathLike | Mapping[str, Any] | None = None,
) -> Iterator[dict[str, Any]]:
    """A dict of columns for each batch of Examples, in the order of the files. The last batch may be smaller.

    A feature of fixed length is one array: of shape (records,) for a single value, and else (records, length).
    Any other feature is a list with an entry for each record, as `parse_example` gives it, which is empty where the
    record lacks the feature. Numbers are float32 or int64, and bytes are objects.

    `keys` chooses the features. `spec` is a spec's file or dict, which says what features there are and which have a
    fixed length. Without it, a feature has a fixed length for as long as all records so far agree in it.

    Both checksums are verified. Raises BadRecordError at the first record that is damaged, or that differs from the
    spec in a kind, a length or a required feature.
    """
    if not isinstance(batch_size, numbers.Integral) or batch_size < 1:
        raise UsageError(f"batch_size must be a whole number of at least 1, not {batch_size!r}")
    chosen = None if keys is None else [keys] if isinstance(keys, str) else list(keys)
    if chosen == []:
        raise UsageError("keys is empty; leave it out to read every feature")
    files = usable_files(paths, "tfrecord", allow_empty=True).files
    return iter(BatchReader(files, int(batch_size), chosen, None if spec is None else specs.read(spec)))


class RecordWriter:
    """Writes a TFRecord file. It appears, replacing any other, on `close` or when a `with` block ends well."""

    def __init__(self, path: storage.PathLike, compression: Literal["gzip", "zlib"] | None = None) -> None:
        kind: Any = compression.lower() if compression else None
        require_choice("compression", kind, COMPRESSIONS)
        self._output = contextlib.ExitStack()
        write = self._output.enter_context(storage.open_output(storage.as_path(path)))
        self._writer: tfrecord.Writer | None = tfrecord.Writer(write, kind)

    def write(self, payload: bytes) -> None:
        """Append one record, such as the bytes that `serialize_example` gives."""
        if self._writer is None:
            raise RecordkitError("the writer is closed")
        if not isinstance(payload, bytes | bytearray | memoryview):
            raise UsageError(f"a record is bytes, not {type(payload).__name__}; serialize_example makes them")
        self._writer.write(bytes(payload))

    def close(self) -> None:
        """Finish the file, and put it in place."""
        writer, self._writer = self._writer, None
        with self._output:
            if writer is not None:
                writer.finish()

    def __enter__(self) -> RecordWriter:
        return self

    def __exit__(self, *exception: Any) -> None:
        if exception[0] is None:
            self.close()
        else:
            self._writer = None
            self._output.__exit__(*exception)


def parse_example(payload: bytes) -> dict[str, Any]:
    """The features of an Example or SequenceExample, by key. Raises BadRecordError.

    Numbers come as a flat float32 or int64 array, bytes as a list, and a feature of no kind as None.
    A feature list comes as a list of those, one for each step.
    """
    try:
        return arrays.parse_to_arrays(payload)
    except ValueError as error:
        raise BadRecordError(str(error)) from None


def serialize_example(features: Mapping[str, Any]) -> bytes:
    """The inverse of `parse_example`. It also takes single values, text, and lists of numbers.

    Arrays are flattened. An empty Python list becomes a bytes list; for an empty list of numbers, pass an array.
    """
    return serialize(arrays.from_arrays(features))
