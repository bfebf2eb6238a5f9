"""Reading and writing TFRecord files and Examples, without TensorFlow."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any, Literal

from recordkit import storage
from recordkit.containers import tfrecord
from recordkit.containers.compression import COMPRESSIONS
from recordkit.containers.tfrecord import arrays, example
from recordkit.core.errors import BadRecordError, RecordkitError, UsageError, bad_record, require_choice
from recordkit.core.sample import Defect
from recordkit.layout.discovery import usable_files

__all__ = ["RecordWriter", "parse_example", "read_records", "serialize_example"]


def read_records(paths: storage.Paths) -> Iterator[bytes]:
    """The payload of each record, with both checksums verified. Compression is told from the content.

    Raises BadRecordError at the first damage, also where TensorFlow would take a cut for a clean end.
    """
    for file in usable_files(paths, "tfrecord", allow_empty=True).files:
        for record, (offset, _, payload) in enumerate(file.scan()):
            if isinstance(payload, Defect):
                raise bad_record(payload, file.path, record, offset)
            yield payload


class RecordWriter:
    """Writes a TFRecord file. It appears, replacing any other, on `close` or when a `with` block ends well."""

    def __init__(self, path: storage.PathLike, compression: Literal["gzip", "zlib"] | None = None) -> None:
        kind: Any = compression.lower() if compression else None
        require_choice("compression", kind, COMPRESSIONS)
        self._output = contextlib.ExitStack()
        write = self._output.enter_context(storage.open_output(storage.as_path(path)))
        self._writer: tfrecord.Writer | None = tfrecord.Writer(write, kind)

    def write(self, payload: bytes) -> None:
        if self._writer is None:
            raise RecordkitError("the writer is closed")
        if not isinstance(payload, bytes | bytearray | memoryview):
            raise UsageError(f"a record is bytes, not {type(payload).__name__}; serialize_example makes them")
        self._writer.write(bytes(payload))

    def close(self) -> None:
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
    return example.serialize(arrays.from_arrays(features))
