"""Writing a dataset of TensorFlow Datasets, such as robot episodes, without TensorFlow."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from typing import Any, Literal

from msgspec.structs import replace

from recordkit import storage
from recordkit.containers import tfrecord
from recordkit.containers.names import is_record_name
from recordkit.containers.tfrecord.encoding import serialize
from recordkit.core import limits
from recordkit.core.errors import RecordkitError, StorageError, UsageError, require_choice
from recordkit.engine.staging import Staging
from recordkit.layout import manifest, tfds_files
from recordkit.layout.naming import ShardName
from recordkit.layout.replacing import refuse_to_delete_shards
from recordkit.layout.tfds import INFO_FILE
from recordkit.parallel import Runner
from recordkit.targets.records.series import SHARD_BYTES
from recordkit.typed import features_json
from recordkit.typed.encode import Encoder, describe_example

__all__ = ["DatasetWriter"]


class DatasetWriter:
    """Writes a folder that `tfds.builder_from_directory` loads. It appears on `close` or when `with` ends well.

    The first example gives the features. A dict holds further features. A list of dicts is a `Dataset` of any length,
    and so is a dict under `steps` whose arrays have time first. A uint8 array of H×W×3 is an image, saved in
    `image_format`, and a `str` is text. All else is a tensor with the shape and dtype that it has there; Python's own
    numbers are int64 and float32.

    `name` is the dataset's, and a folder that is called like `1.2.0` gives its version. The examples keep their order.
    With `overwrite`, a dataset that recordkit wrote into the folder before is replaced, with all its splits.
    """

    def __init__(
        self,
        folder: storage.PathLike,
        name: str,
        *,
        image_format: Literal["png", "jpeg"] = "png",
        overwrite: bool = False,
    ) -> None:
        require_choice("image_format", image_format, ("png", "jpeg"))
        if not (isinstance(name, str) and tfds_files.DATASET_NAME.fullmatch(name)):
            raise UsageError(f"a dataset's name is a letter and then letters, digits or _, not {name!r}")
        self._folder, self._name, self._image_format = storage.as_path(folder), name, image_format
        self._overwrite = overwrite
        self._encoder: Encoder | None = None
        self._splits: dict[str, _Split] = {}
        self._is_closed = False
        with contextlib.ExitStack() as cleanup:
            self._staging = cleanup.enter_context(Staging(self._folder, Runner(jobs=1)))
            self._old_files()
            self._cleanup = cleanup.pop_all()

    def write(self, example: Mapping[str, Any], split: str = "train") -> None:
        """Append one example. One that disagrees with the first raises RecordkitError, and the writer can go on."""
        if self._is_closed:
            raise RecordkitError("the writer is closed")
        if not (isinstance(split, str) and tfds_files.SPLIT_NAME.fullmatch(split)):
            raise UsageError(f"a split's name has letters, digits, _ or -, and is not 'all'; got {split!r}")
        try:
            encoder = self._encoder or Encoder(describe_example(example, self._image_format))
            payload = serialize(encoder.encode(example))
            if limits.is_over_record_limit(len(payload)):
                raise ValueError(limits.describe_record_limit(len(payload)))
        except ValueError as error:
            number = self._splits[split].records if split in self._splits else 0
            raise UsageError(f"example {number:,} of {split} is not written: {error}") from None
        self._encoder = encoder
        if split not in self._splits:
            self._splits[split] = _Split(self._staging.path(str(len(self._splits))))
            self._cleanup.push(self._splits[split].output)
        try:
            self._splits[split].write(payload)
        except StorageError as error:  # A part of the record may be in the shard, so there is no going on.
            self.__exit__(type(error), error, error.__traceback__)
            raise

    def close(self) -> None:
        """Finish the dataset, and put it in place."""
        if self._is_closed:
            return
        self._is_closed = True
        with self._cleanup:
            if self._encoder is None:
                raise UsageError(f"no example was written, so there is no dataset to put into {self._folder}")
            listed, files, entries = manifest.Manifest(), dict[str, str | bytes](), []
            for name, split in self._splits.items():
                split.end_shard()
                series, shards = f"{self._name}-{name}.tfrecord", []
                for number, staged in enumerate(split.shards):
                    shards.append(replace(staged, file=str(ShardName(series, number, len(split.shards)))))
                    files[shards[-1].file] = staged.file
                listed.series[series] = manifest.Series(shards)
                entries.append(tfds_files.split_entry(name, shards))
            files |= tfds_files.SideFiles.new(self._encoder.description, self._folder, self._name).contents(entries)
            self._staging.publish(files | {manifest.FILE_NAME: listed.to_json()}, self._old_files())

    def __enter__(self) -> DatasetWriter:
        return self

    def __exit__(self, *exception: Any) -> None:
        if exception[0] is None:
            self.close()
        else:
            self._is_closed = True
            self._cleanup.__exit__(*exception)

    def _old_files(self) -> list[str]:
        """What gives way to the new dataset. Raises UsageError if it may not."""
        names = storage.list_folder(self._folder)
        shards = list(filter(is_record_name, names))
        old = shards + [name for name in names if name in (INFO_FILE, features_json.FILE_NAME)]
        refuse_to_delete_shards(self._folder, shards, manifest.read(self._folder))
        self._staging.refuse_to_replace(old, (), self._overwrite, "pass overwrite=True to replace it")
        return old


class _Split:
    """The staged shards of one split, of which the last may still be open."""

    def __init__(self, stem: str) -> None:
        self.shards: list[manifest.Shard] = []
        self.records = 0
        self.output = contextlib.ExitStack()
        self._stem = stem
        self._writer: tfrecord.Writer | None = None

    @property
    def _path(self) -> str:
        return f"{self._stem}-{len(self.shards)}"

    def write(self, payload: bytes) -> None:
        if self._writer is None:
            self._writer = tfrecord.Writer(self.output.enter_context(storage.open_output(self._path, SHARD_BYTES)))
        self._writer.write(payload)
        self.records += 1
        if self._writer.size >= SHARD_BYTES:
            self.end_shard()

    def end_shard(self) -> None:
        if writer := self._writer:
            self.output.close()
            digest, self._writer = tfrecord.digest(writer.crcs), None
            self.shards.append(manifest.Shard(storage.name(self._path), writer.records, writer.size, digest))
