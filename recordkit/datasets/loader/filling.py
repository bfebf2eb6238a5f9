"""What the threads do: decode records straight into their rows of a batch."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import simplejpeg
from numpy.typing import DTypeLike, NDArray

from recordkit.core import limits
from recordkit.core.errors import UsageError
from recordkit.core.sample import Defect, Sample, Size
from recordkit.datasets.base import IndexedDataset
from recordkit.datasets.decoding import decode_jpeg_into, frame_header, mxnet_reads_exif, raw_rgb
from recordkit.datasets.errors import UnusableError
from recordkit.datasets.loader import views
from recordkit.datasets.loader.blocks import RunCache
from recordkit.datasets.loader.memory import BatchMemory
from recordkit.datasets.loader.views import View
from recordkit.datasets.pytorch import torch
from recordkit.images.pixels import Pixels, decode_rgb, turn
from recordkit.images.probe import ImageError, ImageInfo, probe

_JFIF = b"\xff\xd8\xff\xe0"  # MXNet turns no JPEG that starts so.


class Geometry(NamedTuple):
    size: Size | None
    crop: str | None
    flip: bool
    antialias: bool


class Batch:
    """A batch while it is being filled. Each thread writes only its own rows."""

    def __init__(
        self, positions: Sequence[int], start: int, numbers: Sequence[Sequence[float]] | None, memory: BatchMemory
    ) -> None:
        self._memory = memory
        self.places = range(start, start + len(positions))
        """Where its rows lie in the order of the pass."""
        self.positions, self.numbers = positions, numbers
        """The random numbers of each row, if any choice is random."""
        self.arrays: dict[str, NDArray[Any]] = {}
        """The large values, with a row for each item. Those of image datasets are "images", N×H×W×3."""
        self.is_unscaled = False
        """Whether some JPEG needed no resizing, so that the others may well need none."""
        self.targets: list[Any] = [None] * len(positions)
        self._lock = threading.Lock()

    def array_of(self, name: str, shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
        """The first value to arrive settles the shape and the dtype."""
        if name not in self.arrays:
            with self._lock:
                if name not in self.arrays:
                    self.arrays[name] = self._memory.take(name, (len(self.positions), *shape), dtype)
        return self.arrays[name]

    def images_of(self, size: Size) -> Pixels:
        return self.array_of("images", (size[1], size[0], 3), np.uint8)


class Filler:
    batches_ahead = 3

    def __init__(self, dataset: IndexedDataset, geometry: Geometry, cache: RunCache | None) -> None:
        self._dataset, self._items, self._geometry, self._cache = dataset, dataset._items, geometry, cache
        self._kind, self._most_pixels = dataset._items.target, limits.max_pixels()
        self.is_stopped = False

    def fill(self, batch: Batch, rows: Sequence[int]) -> None:
        if self._kind == "class" and self._cache is None:
            self._fill_any(batch, rows[:1])
            rows = self._fill_usual(batch, rows[1:]) if batch.is_unscaled else rows[1:]
        self._fill_any(batch, rows)

    def _fill_usual(self, batch: Batch, rows: Sequence[int]) -> list[int]:
        """Decode the colour JPEGs that have the batch's size already, and return the other rows.

        A face is decoded so quickly that the general way would add a quarter to its time.
        """
        images, others = batch.arrays["images"], []
        header, unflipped = frame_header(images.shape[1:]), np.empty_like(images[0])
        found = self._dataset._images_and_classes([batch.positions[row] for row in rows])
        for row, pair in zip(rows, found, strict=True):
            if self.is_stopped:
                return []
            output = unflipped if self._geometry.flip and self._is_flipped(batch, row) else images[row]
            if pair and pair[0].startswith(_JFIF) and decode_jpeg_into(output, pair[0], header):
                batch.targets[row] = pair[1]
                if output is unflipped:
                    views.mirror(output, images[row])
            else:
                others.append(row)
        return others

    def _fill_any(self, batch: Batch, rows: Sequence[int]) -> None:
        read, cache, positions = self._dataset._sample_at, self._cache, batch.positions
        # All records are read first. Taking turns at reading and decoding would mean more waits for the GIL.
        samples = [
            read(positions[row], cache.window(batch.places[row], positions[row]) if cache else None) for row in rows
        ]
        # So are their headers: right after a decoder has had the processor's caches, Python is several times slower.
        infos = [_probed(sample) if self._geometry.size and not batch.is_unscaled else None for sample in samples]
        for row, sample, info in zip(rows, samples, infos, strict=True):
            if self.is_stopped:
                return
            try:
                self._put(batch, row, sample, positions[row], info)
            except UnusableError:
                self._substitute(batch, row)

    def finish(self, batch: Batch) -> tuple[torch.Tensor, Any]:
        images = torch.from_numpy(batch.arrays["images"]).permute(0, 3, 1, 2)
        if self._kind == "class":
            return images, torch.from_numpy(np.array(batch.targets, np.int64))
        if self._kind == "boxes":
            return images, batch.targets
        if len({target.shape for target in batch.targets}) > 1:
            raise UsageError("the label vectors of a batch differ in length, so they cannot be stacked")
        return images, torch.from_numpy(np.stack(batch.targets))

    def _substitute(self, batch: Batch, row: int) -> None:
        """Raise the record's error, or take the record in its place that the dataset itself would."""

        def put(position: int) -> None:
            self._put(batch, row, self._dataset._sample_at(position), position)

        self._dataset._use_or_substitute(put, batch.positions[row])

    def _put(self, batch: Batch, row: int, sample: Sample, position: int, info: ImageInfo | None = None) -> None:
        """Raises UnusableError."""
        self._items.usable_image(sample)
        try:
            is_scaled = info is not None and info.size != self._geometry.size
            placed = None if is_scaled else self._put_in_place(batch, row, sample)
            frame, view = placed or self._put_view(batch, row, sample, position, info)
        except ImageError as error:
            raise UnusableError(Defect("image-undecodable", f"the image cannot be decoded: {error}")) from None
        target = self._items.target_of(sample, frame, position)
        if view is not None and self._kind == "boxes":
            target = views.view_of_boxes(target, view)
        elif view is not None and self._kind == "mask":
            target = views.view_of_mask(target, view)
        batch.targets[row] = target

    def _put_in_place(self, batch: Batch, row: int, sample: Sample) -> tuple[Size, View | None] | None:
        """Decode a plain JPEG that needs no resizing into the batch itself. None if the image is not such a one."""
        data, geometry = sample.image or b"", self._geometry
        if geometry.crop == "random" or sample.raw_shape or self._may_be_turned(data):
            return None
        try:
            height, width, colorspace, _ = simplejpeg.decode_jpeg_header(data)
            if (
                colorspace in ("CMYK", "YCCK")
                or geometry.size not in (None, (width, height))
                or width * height > self._most_pixels
            ):
                return None
            images = batch.images_of((width, height))
            if images.shape[1:3] != (height, width):
                return None
            batch.is_unscaled = True
            if geometry.flip and self._is_flipped(batch, row):
                views.mirror(simplejpeg.decode_jpeg(data), images[row])
                return (width, height), View(0, 0, width, height, (width, height), True)
            simplejpeg.decode_jpeg(data, buffer=images[row])
        except (KeyError, ValueError):
            return None
        return (width, height), None

    def _put_view(
        self, batch: Batch, row: int, sample: Sample, position: int, info: ImageInfo | None
    ) -> tuple[Size, View]:
        data, (size, crop, _, antialias) = sample.image or b"", self._geometry
        info = None if sample.raw_shape else info or probe(data)
        is_turned = info is not None and info.orientation != 1 and self._may_be_turned(data)
        if info is None:
            pixels = raw_rgb(data, sample.raw_shape or (0, 0, 0))
            frame = pixels.shape[1], pixels.shape[0]
        else:
            frame = info.upright_size if is_turned else info.size
        numbers = batch.numbers[row] if batch.numbers else ()
        view, factor = views.choose_view(frame, size or frame, crop, self._is_flipped(batch, row), numbers), 1
        if info is not None:
            pixels, factor = views.decode_reduced(data, info, view, not antialias) or (decode_rgb(data), 1)
            pixels = turn(pixels, info.orientation) if is_turned else pixels
        images = batch.images_of(view.size)
        if images.shape[1:3] != view.size[::-1]:
            file, offset = self._dataset._locate(position)
            raise UsageError(
                f"{file.path}: the image at offset {offset} is {frame[0]}x{frame[1]}, and another of its batch is "
                f"{images.shape[2]}x{images.shape[1]}. Give BatchLoader a size=(height, width)."
            )
        views.draw_view(pixels, factor, view, images[row], antialias)
        return frame, view

    def _is_flipped(self, batch: Batch, row: int) -> bool:
        return self._geometry.flip and batch.numbers is not None and batch.numbers[row][0] < 0.5

    def _may_be_turned(self, data: bytes) -> bool:
        return self._items.applies_exif and mxnet_reads_exif(data)


def _probed(sample: Sample) -> ImageInfo | None:
    """None for a bad image too, which is reported when its turn comes."""
    try:
        return None if sample.raw_shape else probe(sample.image or b"")
    except ImageError:
        return None
