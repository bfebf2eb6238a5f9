"""A .rec as a PyTorch dataset."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from recordkit import storage
from recordkit.containers import recordio
from recordkit.containers.index_text import BadIndexError
from recordkit.containers.recordio.images import PackImages
from recordkit.containers.window import Window
from recordkit.core.errors import BadRecordError, RecordkitError, UsageError, bad_record
from recordkit.core.sample import Defect, Sample, StoredFile
from recordkit.core.text import plural
from recordkit.datasets.base import IndexedDataset
from recordkit.datasets.items import ItemOptions, Items, Transforms
from recordkit.datasets.pipelines import Transform
from recordkit.layout.chosen_split import paths_of_split
from recordkit.layout.packs import find_pack, packs_in, read_class_names, read_property
from recordkit.schemas.packs import ClassPack
from recordkit.schemas.recognition import schema_of

_SMALL_RECORD = 1 << 16


class MXRecordDataset(IndexedDataset):
    """The images of an MXNet RecordIO pack, with MXNet's order, RGB pixels and labels.

    Args:
        root: A .rec, or a folder with a `train.rec` or only one .rec. Without an .idx, the pack is scanned once.
        transform: Applied to the image.
        split: Which pack of the folder to read, such as "val" for `val.rec` or for a folder `val`.
        target_transform: Applied to the target.
        transforms: Applied to both, in place of the other two.
        decode: "numpy" (H×W×3 uint8), "pil", "tensor" (3×H×W uint8) or "bytes". "auto" is "tensor" for boxes
            and masks and "numpy" for the others, unless a transform of torchvision or timm needs another form.
        target: "class" (an int), "vector" (a float32 tensor) or "boxes" (torchvision's dict, in pixel XYXY).
            Shards also have "mask" (H×W classes), "features" and "arrays". "auto" follows the data.
        label_offset: Added to class and box labels. "auto" makes box labels count from 1.
        keep_crowd: Keep crowd boxes, and add `iscrowd` to the target.
        keep_area: Add each box's `area` to the target, in square pixels.
        keep_keypoints: Add `keypoints` to the target: N×K×3, with x and y in pixels and then the visibility.
        on_error: "raise" a BadRecordError, or "substitute" a sound record after logging and counting the bad one.
    """

    def __init__(
        self,
        root: storage.PathLike,
        transform: Transform | None = None,
        *,
        split: str | None = None,
        target_transform: Transform | None = None,
        transforms: Transform | None = None,
        decode: str = "auto",
        target: str = "auto",
        label_offset: int | str = "auto",
        keep_crowd: bool = False,
        keep_area: bool = False,
        keep_keypoints: bool = False,
        on_error: str = "raise",
    ) -> None:
        options = ItemOptions(decode, target, label_offset, keep_crowd, keep_area, keep_keypoints, on_error)
        given = Transforms(transform, target_transform, transforms)
        file = find_pack(_path_of_split(storage.as_folder(storage.as_path(root)), split))
        schema = schema_of(file)
        if not isinstance(schema, ClassPack):
            raise RecordkitError(
                f"{file.path} is sound RecordIO, but its records have no image header; SageMaker's protobuf records "
                "are of that kind. recordkit.recordio.MXRecordIO gives their bytes."
            )
        self._path, self._schema = file.path, schema
        try:
            self._pack = PackImages(file, strict=options.is_strict)
        except BadIndexError as error:
            raise RecordkitError(
                f"{error} (bad-index). `recordkit index --overwrite {file.path}` rebuilds it."
            ) from None
        self._reader = storage.RangeReader(file.stored)
        self._check_pack()
        super().__init__(Items(options, given, schema, file.path), len(self._pack.keys), self._pack.sources)

    def __repr__(self) -> str:
        layout = "InsightFace" if self._pack.is_insightface else "plain"
        return f"{type(self).__name__}({self._path!r}, {plural(len(self), 'image')}, {layout} layout)"

    @functools.cached_property
    def num_classes(self) -> int:
        """The highest label plus one. It warns if the folder's `property` file says otherwise."""
        count = super().num_classes
        is_comparable = self._items.target != "boxes" and self._items.options.label_offset in ("auto", 0)
        if is_comparable and (stated := read_property(self._pack.file)) and stated.classes != count:
            warnings.warn(f"{stated.path} says {stated.classes} classes, but the labels call for {count}", stacklevel=2)
        return count

    @functools.cached_property
    def keys(self) -> list[int]:
        """The key of each item in the pack's index, as findings name it and `read_idx` takes it."""
        keys: list[int] = self._pack.keys.tolist()
        return keys

    def _check_pack(self) -> None:
        pack, size = self._pack, self._reader.size
        rebuild = f"`recordkit index --overwrite {self._path}` rebuilds it"
        if not len(pack.keys):
            raise RecordkitError(f"{self._path}: its index lists no image (bad-index). {rebuild}.")
        _, last = recordio.read_record(Window.for_one_record(self._reader), pack.last_offset)
        if isinstance(last, Defect) and last.rule == "truncated-file":
            raise BadRecordError(
                f"{self._path} has {size:,} bytes and is cut short: at offset {pack.last_offset}, where its index has "
                f"the last record, {last.message} (truncated-file). Copy it again, or run `recordkit repair`.",
                self._path,
                offset=pack.last_offset,
            )
        if pack.repeated_keys:
            message = f"its index repeats {plural(pack.repeated_keys, 'key')}, so each line is taken for one record"
            warnings.warn(f"{self._path}: {message} (bad-index). {rebuild}.", stacklevel=3)
        if pack.missing_keys:
            message = f"its index lacks {plural(pack.missing_keys, 'image')} that the header counts"
            warnings.warn(f"{self._path}: {message} (bad-index). {rebuild}.", stacklevel=3)

    def _locate(self, position: int) -> tuple[StoredFile, int]:
        return self._pack.file.stored, int(self._pack.offsets[position])

    def _sample_at(self, position: int, window: Window | None = None) -> Sample:
        packed = recordio.read_packed(window or Window.for_one_record(self._reader), int(self._pack.offsets[position]))
        if isinstance(packed, Defect):
            return Sample(defects=(packed,))
        return self._schema.sample_of(packed.labels, packed.body)

    def _images_and_classes(self, positions: Sequence[int]) -> list[tuple[bytes, int] | None]:
        offsets, wanted = self._pack.offsets, np.array(positions, np.int64)
        starts = offsets[wanted]
        # A record mostly ends where the next one of the index starts, so that one read brings just its bytes.
        gaps = offsets.take(wanted + 1, mode="clip") - starts
        sizes = np.where((gaps > 0) & (gaps < _SMALL_RECORD), gaps, _SMALL_RECORD)
        found = map(recordio.label_and_body, list(map(self._reader.read, starts.tolist(), sizes.tolist())))
        shift = self._items.label_offset
        return [
            (pair[1], int(pair[0]) + shift) if pair and pair[0].is_integer() and abs(pair[0]) < 1 << 53 else None
            for pair in found
        ]

    def _load(self, position: int) -> Any:
        return self._items.make(self._sample_at(position), position)

    def _is_stored_in_order(self) -> bool:
        offsets = self._pack.offsets
        return bool((offsets[:-1] <= offsets[1:]).all())

    def _all_samples(self) -> Iterator[tuple[int, Sample]]:
        """One window moves through the file, so that a pack in a bucket takes a few large requests."""
        window = Window(self._reader)
        positions = range(len(self)) if self._is_stored_in_order() else np.argsort(self._pack.offsets)
        return ((position, self._sample_at(position, window)) for position in map(int, positions))

    def _class_names(self) -> dict[int, str]:
        return read_class_names(self._path)

    def _error(self, position: int, defect: Defect) -> BadRecordError:
        key, offset = int(self._pack.keys[position]), int(self._pack.offsets[position])
        return bad_record(defect, self._path, key, offset, keyed=True)


def _path_of_split(root: str, split: str | None) -> str:
    """The pack of that split, or its folder: `root` itself, one of its packs, or one of its folders."""
    if split is None:
        return root
    if not storage.is_folder(root):
        return paths_of_split([find_pack(root).path], split)[0]
    if isinstance(split, str) and split and storage.is_folder(own_folder := storage.join(root, split)):
        return own_folder
    packs = [storage.join(root, name) for name in packs_in(root)]
    if not packs:  # Each split may have a folder, such as `valid`.
        folders = filter(storage.is_folder, (storage.join(root, name) for name in storage.list_folder(root)))
        packs = [storage.join(folder, name) for folder in folders for name in packs_in(folder)]
    chosen = paths_of_split(packs, split) if packs else [root]
    if len(chosen) > 1:
        chosen = [path for path in chosen if storage.name(path) == f"{split}.rec"] or chosen
    if len(chosen) > 1:
        names = ", ".join(map(storage.name, chosen))
        raise UsageError(f"{root}: split={split!r} fits {names}, but a dataset reads one pack; name that file")
    return chosen[0]
