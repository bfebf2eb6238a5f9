"""Values that stay in their shard until a step needs them: frames, depth maps and other large ones."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from google_crc32c import value as crc32c
from msgspec.structs import replace
from numpy.typing import NDArray

from recordkit.containers import tfrecord
from recordkit.containers.tfrecord import places
from recordkit.containers.window import Window
from recordkit.core import limits
from recordkit.core.sample import Defect, Size
from recordkit.datasets.decoding import decode_jpeg_into, frame_header, resized
from recordkit.datasets.errors import UnusableError, parsed
from recordkit.datasets.random_access import Readers
from recordkit.datasets.steps.index import IN_RECORD, is_in_steps, is_one_element
from recordkit.datasets.steps.table import Table
from recordkit.datasets.tfds_split import TFDSSplit
from recordkit.images import masks
from recordkit.images.pixels import Pixels
from recordkit.typed.decode import decode_element, decode_stored, decode_value
from recordkit.typed.description import BadValueError, TypedFeature
from recordkit.typed.stored import filler, numpy_dtype, stored_of

Place = tuple[int, ...]
"""A row of the dtype `PLACE`."""
Room = Callable[[tuple[int, ...]], Pixels]


class FrameReader:
    def __init__(self, split: TFDSSplit, index: Table) -> None:
        self._features, self._index = list(split.description.features.values()), index
        self._readers = Readers(split.sources)
        self._usual = list(map(_usual_picture, self._features))

    def read_step(self, wanted: Place | list[Place], size: Size | None, room: Room | None = None) -> Any:
        """One value, or several of one feature with time first. `room` may give the memory for them."""
        is_window = isinstance(wanted, list)
        each: Any = wanted if is_window else [wanted]
        usual = self._usual[each[0][-1]] if each and size is None else None
        if usual is None:
            values = [self.read(place, size) for place in each]
            return stacked(values) if is_window else values[0]
        frames = (room or _new_frames)((len(each), *usual[0]) if is_window else usual[0])
        for step, place in enumerate(each):
            frame = frames[step] if is_window else frames
            if (value := self.read(place, None, frame)) is not frame:
                frame[...] = value
        return frames

    def read(self, place: Place, size: Size | None, output: Pixels | None = None) -> Any:
        """One value, and an image at `size`. A JPEG is decoded into `output` if it can be. Raises UnusableError."""
        offset, length, crc, run, episode, step, number = place
        feature, usual = self._features[number], self._usual[number]
        if usual and output is None:
            output = _new_frames(usual[0])
        try:
            if offset == IN_RECORD:
                value = self._from_record(feature, run, episode, step)
            elif crc32c(data := self._readers[run].read(offset, length)) != crc:
                raise BadValueError(f"{feature.key} fails its checksum", "corrupt-record")
            elif usual and output is not None and decode_jpeg_into(output, data, usual[1], fast_dct=True):
                value = output
            elif feature.is_encoded:
                value = decode_value(feature, data)
            else:
                value = places.numbers_in(data, feature.kind).astype(numpy_dtype(feature.dtype))
                value = value.reshape(cast(tuple[int, ...], feature.shape))
        except BadValueError as error:
            where = f"step {step}: " if is_in_steps(feature) else ""
            raise UnusableError(Defect(error.rule, f"{where}{error}")) from None
        return _at_size(feature, value, size) if size and feature.encoding == "image" else value

    def _from_record(self, feature: TypedFeature, run: int, episode: int, step: int) -> Any:
        offset = int(self._index["episodes"]["offset"][episode])
        payload = tfrecord.read_record(Window.for_one_record(self._readers[run]), offset)
        if isinstance(payload, Defect):
            raise BadValueError(f"{feature.key} cannot be read, since {payload.message}", payload.rule)
        stored = stored_of(feature, parsed(payload))
        if feature.optional and not len(stored.values):
            return filler(feature)
        if not is_in_steps(feature):
            return decode_stored(feature, stored)

        def decoded(elements: Any) -> Any:
            if isinstance(elements, np.integer):
                return decode_element(feature, stored, int(elements))
            return stacked(list(map(decoded, elements))) if len(elements) else filler(feature)[None][:0]

        # Numbers stand in for the elements, so that only those of this step are decoded.
        numbered = stored._replace(values=np.arange(len(stored.values)))
        return decoded(decode_stored(replace(feature, encoding="plain"), numbered)[step])


class Frames:
    """Undecoded values, with time first. A slice, a mask or a list of steps gives Frames again.

    One step gives its value, and `np.asarray` decodes all.
    """

    def __init__(self, places: NDArray[Any], reader: FrameReader) -> None:
        self.places, self._reader = places, reader

    def __len__(self) -> int:
        return len(self.places)

    def __repr__(self) -> str:
        return f"Frames({len(self)} steps, not decoded)"

    def __getitem__(self, steps: Any) -> Any:
        if isinstance(steps, tuple):  # It reaches into the pixels.
            return np.asarray(self)[steps]
        chosen = self.places[steps]
        if chosen.ndim:
            return Frames(chosen, self._reader)
        return self._reader.read(chosen.item(), None)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self._reader.read_step(self.places.tolist(), None), dtype)

    def __array_function__(self, function: Any, types: Any, arguments: Any, keywords: Any) -> Any:
        """Joining Frames, as padding does, leaves them undecoded. NumPy's other functions get their values."""
        is_joined = function is np.concatenate and (*arguments[1:], keywords.get("axis", 0))[0] == 0
        if is_joined and all(isinstance(part, Frames) for part in arguments[0]):
            return Frames(np.concatenate([part.places for part in arguments[0]]), self._reader)
        return function(*_decoded(arguments), **dict(zip(keywords, _decoded(list(keywords.values())), strict=True)))

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self), *(np.shape(self[0]) if len(self) else ())

    def copy(self) -> Frames:
        return Frames(self.places, self._reader)


def _decoded(given: Any) -> Any:
    if isinstance(given, list | tuple):
        return type(given)(map(_decoded, given))
    return np.asarray(given) if isinstance(given, Frames) else given


def stacked(values: list[Any]) -> Any:
    """One array, or the list itself if its values differ in shape."""
    shapes = {getattr(value, "shape", None) for value in values}
    return np.array(values) if len(shapes) == 1 and None not in shapes else values


def _usual_picture(feature: TypedFeature) -> tuple[tuple[int, ...], bytes] | None:
    """The shape of a camera whose frames are colour pictures of one size, and what a JPEG of them holds."""
    shape = tuple(size or 0 for size in feature.shape)
    is_camera = feature.is_picture and is_one_element(feature)
    if is_camera and shape[2:] == (3,) and 0 < shape[0] * shape[1] <= limits.max_pixels():
        return shape, frame_header(shape)
    return None


def _new_frames(shape: tuple[int, ...]) -> Pixels:
    return np.empty(shape, np.uint8)


def _at_size(feature: TypedFeature, value: Any, size: Size) -> Any:
    """Blending would make up depths and classes, so these take the nearest pixel."""
    if isinstance(value, list) or value.ndim > 3:
        return stacked([_at_size(feature, frame, size) for frame in value])
    return resized(value, size) if feature.is_picture else masks.resize(value, size)
