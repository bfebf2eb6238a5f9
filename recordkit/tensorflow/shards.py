"""The shards that `load` reads: their schema, their length, and their records in order or mixed."""

from __future__ import annotations

import warnings
from itertools import islice
from typing import Any

from recordkit import storage
from recordkit.containers.files import PEEK_BLOCK, RecordFile
from recordkit.containers.tfrecord.index import record_offsets
from recordkit.core.errors import BadRecordError, UsageError, bad_record
from recordkit.core.sample import Defect, Sample
from recordkit.core.text import some_of
from recordkit.layout import labelmap
from recordkit.layout.chosen_split import Split, paths_of_split
from recordkit.layout.discovery import usable_files
from recordkit.layout.labelmap import LabelMap
from recordkit.schemas.recognition import reconcile, schema_of
from recordkit.schemas.schema import Schema

_SHUFFLE_BYTES = 512 << 20
_MOST_SHUFFLED_RECORDS = 1_000_000
_COMPRESSION_RATIO = 4  # A guess, which only sizes the buffer.
_FILES_MIXED = 32
_FILES_PEEKED_AT, _RECORDS_PEEKED_AT = 4, 8
_NO_EXAMPLE = b"\xff"


class Shards:
    def __init__(self, paths: storage.Paths, split: Split) -> None:
        self._found = usable_files(paths, "tfrecord", allow_empty=True)
        chosen = set(paths_of_split([file.path for file in self._found.files], split))
        files = [file for file in self._found.files if file.path in chosen]
        self.files = [file for file in files if not file.defect]
        if not self.files and files[0].defect:
            raise bad_record(files[0].defect, files[0].path, None, 0)
        if zipped := next((file.path for file in self.files if storage.is_zip_member(file.path)), None):
            raise UsageError(
                f"TensorFlow cannot read {zipped} inside its zip; unpack the zip, "
                "or run `recordkit convert ZIP -o shards` and load those"
            )
        self.where = some_of((file.path for file in self.files), len(self.files), 1)
        self.schemas = list(dict.fromkeys(reconcile(self.files, [schema_of(file) for file in self.files])))
        if not all(schema.is_parsed for schema in self.schemas):
            raise UsageError(
                f"records of {self.where} are no tf.train.Example; recordkit.tfrecord.read_records gives their "
                "bytes, and so does tf.data.TFRecordDataset"
            )

    @property
    def schema(self) -> Schema:
        """Raises UsageError unless all shards have the same."""
        if len(self.schemas) > 1:
            names = " and ".join(schema.name for schema in self.schemas)
            raise UsageError(f"{self.where} mix the schemas {names}; load them apart")
        return self.schemas[0]

    def label_map(self) -> LabelMap:
        """The one beside the shards. Raises UsageError if there is none."""
        if (path := self._found.label_maps.get(storage.parent(self.files[0].path))) is None:
            raise UsageError(f"{self.where} gives classes only by name; put a label_map.pbtxt beside it")
        return labelmap.read(path)

    def first_samples(self) -> list[Sample]:
        """A few records of a few files, to tell what the others will be like."""
        files = self.files[:: -(-len(self.files) // _FILES_PEEKED_AT)]
        scans = (islice(file.scan(file.window(PEEK_BLOCK)), _RECORDS_PEEKED_AT) for file in files)
        payloads = (payload for scan in scans for _, _, payload in scan if not isinstance(payload, Defect))
        return [sample for payload in payloads if (sample := self.schema.decode(payload).sample)]

    def records(self, tf: Any, shuffle: bool, seed: int | None) -> Any:
        """A dataset of the payloads."""
        names = [file.path for file in self.files], [(file.compression or "").upper() for file in self.files]
        files, count = tf.data.Dataset.from_tensor_slices(names), self._count()

        def read(path: Any, compression: Any) -> Any:
            return tf.data.TFRecordDataset(path, compression)

        if shuffle:
            records = files.shuffle(len(self.files), seed).interleave(read, min(len(self.files), _FILES_MIXED))
        else:
            records = files.flat_map(read)
        if count is not None:
            # This states the length. `assert_cardinality` would too, but under `ignore_errors` it never ends if a
            # record is lost. Here a lost record becomes one that does not parse.
            records = records.concatenate(tf.data.Dataset.from_tensors(_NO_EXAMPLE).repeat()).take(count)
        return records.shuffle(self._buffer_size(count), seed) if shuffle else records

    def _count(self) -> int | None:
        try:
            return sum(map(self._records_in, self.files))
        except BadRecordError as error:
            warnings.warn(f"The dataset's length is unknown. {error}", stacklevel=4)
            return None

    def _records_in(self, file: RecordFile) -> int:
        listed = self._found.listed_records(file)
        return len(record_offsets(file, strict=True)["offsets"]) if listed is None else listed

    def _buffer_size(self, count: int | None) -> int:
        """All the records, if they fit in memory."""
        size = sum(file.stored.size * (_COMPRESSION_RATIO if file.compression else 1) for file in self.files)
        return 1000 if not count else max(2, min(count, _MOST_SHUFFLED_RECORDS, count * _SHUFFLE_BYTES // size))
