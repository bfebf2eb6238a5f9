"""A .rec as a PyTorch dataset."""

from __future__ import annotations

import warnings
from typing import Any

from recordkit import storage
from recordkit.containers import recordio
from recordkit.containers.index_text import BadIndexError
from recordkit.containers.recordio.images import PackImages
from recordkit.containers.window import Window
from recordkit.core.errors import BadRecordError, RecordkitError, bad_record
from recordkit.core.sample import Defect, Sample, StoredFile
from recordkit.core.text import plural
from recordkit.datasets.errors import UnusableError
from recordkit.datasets.indexed import IndexedDataset
from recordkit.datasets.items import ItemOptions, Items, Transform
from recordkit.layout.packs import find_pack, read_property
from recordkit.schemas.packs import ClassPack
from recordkit.schemas.recognition import schema_of


class MXRecordDataset(IndexedDataset):
    """The images of an MXNet RecordIO pack, with MXNet's order, RGB pixels and labels.

    Args:
        root: A .rec, or a folder with a `train.rec` or only one .rec. A missing .idx is made up for by a scan.
        transform: Applied to the image.
        target_transform: Applied to the target.
        transforms: Applied to both, in place of the other two.
        decode: "numpy" (H×W×3 uint8), "pil", "tensor" (3×H×W uint8) or "bytes". "auto" is "tensor" for box
            targets and "numpy" for the others.
        target: "class" (an int), "vector" (a float32 tensor) or "boxes" (torchvision's dict, in pixel XYXY).
            "auto" is "boxes" for detection labels and "class" for the others.
        label_offset: Added to class and box labels. "auto" makes box labels count from 1.
        keep_crowd: Keep crowd boxes, and add `iscrowd` to the target.
        on_error: "raise" a BadRecordError, or "substitute" a sound record after logging and counting the bad one.
    """

    def __init__(
        self,
        root: storage.PathLike,
        transform: Transform | None = None,
        *,
        target_transform: Transform | None = None,
        transforms: Transform | None = None,
        decode: str = "auto",
        target: str = "auto",
        label_offset: int | str = "auto",
        keep_crowd: bool = False,
        on_error: str = "raise",
    ) -> None:
        options = ItemOptions(
            transform, target_transform, transforms, decode, target, label_offset, keep_crowd, on_error
        )
        file = find_pack(storage.as_path(root))
        schema = schema_of(file)
        if not isinstance(schema, ClassPack):
            raise RecordkitError(
                f"{file.path} is sound RecordIO, but its records have no image header; SageMaker's protobuf records "
                "are of that kind. recordkit.recordio.MXRecordIO gives their bytes."
            )
        self._path, self._schema = file.path, schema
        try:
            self._pack = PackImages(file, strict=on_error == "raise")
        except BadIndexError as error:
            raise RecordkitError(
                f"{error} (bad-index). `recordkit index --overwrite {file.path}` rebuilds it."
            ) from None
        self._reader = storage.RangeReader(file.stored)
        self._check_pack()
        super().__init__(Items(options, self._schema, file.path), len(self._pack.keys), self._pack.sources)

    def __repr__(self) -> str:
        layout = "InsightFace" if self._pack.is_insightface else "plain"
        return f"{type(self).__name__}({self._path!r}, {plural(len(self), 'image')}, {layout} layout)"

    @property
    def num_classes(self) -> int:
        """The highest label plus one. It warns if the folder's `property` file says otherwise."""
        count = super().num_classes
        is_comparable = self._items.target != "boxes" and self._items.options.label_offset in ("auto", 0)
        if is_comparable and (stated := read_property(self._pack.file)) and stated.classes != count:
            warnings.warn(f"{stated.path} says {stated.classes} classes, but the labels call for {count}", stacklevel=2)
        return count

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

    def _read_sample(self, position: int, window: Window | None = None) -> Sample:
        packed = recordio.read_packed(window or Window.for_one_record(self._reader), int(self._pack.offsets[position]))
        if isinstance(packed, Defect):
            raise UnusableError(packed)
        return self._schema.sample_of(packed.labels, packed.body)

    def _load(self, position: int) -> Any:
        return self._items.make(self._read_sample(position), position)

    def _load_labels(self, position: int) -> list[int]:
        return self._items.labels(self._read_sample(position))

    def _error(self, position: int, unusable: UnusableError) -> BadRecordError:
        return bad_record(
            unusable.defect, self._path, int(self._pack.keys[position]), int(self._pack.offsets[position]), keyed=True
        )
