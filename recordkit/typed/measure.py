"""What stored elements turn out to be, found at the least cost: images and sounds by their headers."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recordkit.images.probe import probe
from recordkit.typed import tensors, wav
from recordkit.typed.decode import decode_element, require_total
from recordkit.typed.description import BadValueError, TypedFeature
from recordkit.typed.pixels import CHANNELS
from recordkit.typed.stored import Stored


class Measured(NamedTuple):
    dtype: str
    shape: tuple[int, ...]
    format: str = ""
    """Such as "JPEG 256×256" or "WAV 16 kHz mono"."""
    values: NDArray[Any] | None = None
    rate: int = 0


def measure(feature: TypedFeature, stored: Stored) -> Iterator[Measured]:
    """One for each element that can be read, or one for all plain elements together."""
    if isinstance(stored.values, np.ndarray):
        if len(stored.values):
            yield Measured(feature.dtype, stored.values.shape[1:], values=stored.values)
        return
    size = 0
    for index in range(len(stored.values)):
        try:
            one = _measured(feature, stored, index)
            require_total(feature, size := size + (0 if one.values is None else one.values.nbytes))
        except ValueError as error:
            if isinstance(error, BadValueError) and error.rule == "record-too-large":
                return
        else:
            yield one


def _measured(feature: TypedFeature, stored: Stored, index: int) -> Measured:
    data = stored.values[index]
    if feature.encoding == "image":
        info = probe(data)
        shape = info.height, info.width, feature.shape[-1] or CHANNELS.get(info.color, 3)
        return Measured(feature.dtype, shape, f"{info.format.upper()} {info.width}×{info.height}")
    if feature.encoding == "wav":
        sound = wav.read(data)
        sizes = len(sound.samples) // sound.bytes_per_frame, sound.channels
        return Measured(feature.dtype, sizes[: len(feature.shape)], str(sound), rate=sound.rate)
    if feature.encoding == "tensor":
        dtype, values = tensors.decode(data)
    else:
        dtype, values = feature.dtype, np.asarray(decode_element(feature, stored, index))
    return Measured(dtype, values.shape, values=values)
