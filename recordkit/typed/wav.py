"""WAV files. The standard library's reader cannot tell what a file of floats is, nor that one is cut short."""

from __future__ import annotations

import struct
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_CHUNK, _FORMAT = struct.Struct("<4sI"), struct.Struct("<HHIIHH")
_PCM, _FLOAT, _EXTENSIBLE = 1, 3, 0xFFFE


class Sound(NamedTuple):
    coding: int
    channels: int
    rate: int
    bytes_per_second: int
    bytes_per_frame: int
    bits: int
    samples: bytes

    def __str__(self) -> str:
        layout = {1: "mono", 2: "stereo"}.get(self.channels, f"{self.channels} channels")
        coding = (
            "" if (self.coding, self.bits) == (_PCM, 16) else f" {self.bits}-bit" + " float" * (self.coding == _FLOAT)
        )
        return f"WAV {self.rate / 1000:g} kHz {layout}{coding}"


def is_wav(data: bytes) -> bool:
    return data[:4] == b"RIFF" and data[8:12] == b"WAVE"


def is_16_bit_pcm(data: bytes) -> bool:
    try:
        sound = read(data)
    except ValueError:
        return False
    return (sound.coding, sound.bits) == (_PCM, 16)


def read(data: bytes) -> Sound:
    """Raises ValueError."""
    if not is_wav(data):
        raise ValueError("it is no WAV file")
    at, header = 12, None
    while at + _CHUNK.size <= len(data):
        name, size = _CHUNK.unpack_from(data, at)
        at += _CHUNK.size
        if at + size > len(data):
            break
        if name == b"fmt " and size >= _FORMAT.size:
            header = _FORMAT.unpack_from(data, at)
        elif name == b"data":
            if header is None or not all(header[1:]):
                raise ValueError("the WAV file does not state its format")
            return Sound._make((*header, data[at : at + size]))
        at += size + size % 2
    raise ValueError("the WAV file is cut short, or its header states more than it holds")


def decode(data: bytes, dtype: str) -> NDArray[Any]:
    """Samples by channels. Floats are from -1 to 1, of the files that `tf.audio.decode_wav` takes. Raises ValueError.

    Integers are the samples as they are stored, which is what TensorFlow Datasets gives.
    """
    sound, as_floats = read(data), "float" in dtype
    if as_floats and (sound.coding, sound.bits) != (_PCM, 16):
        coding = {_PCM: "PCM", _FLOAT: "floats", _EXTENSIBLE: "samples under an extensible header"}
        found = f"{sound.bits}-bit {coding.get(sound.coding, 'compressed samples')}"
        raise ValueError(f"the WAV file holds {found}, and decode_wav reads only plain 16-bit PCM")
    width = sound.bits // 8
    is_consistent = sound.bytes_per_frame == width * sound.channels == sound.bytes_per_second / sound.rate
    if not is_consistent or width not in ((4, 8) if sound.coding == _FLOAT else (1, 2, 3, 4)):
        raise ValueError("the sizes in the WAV file's header do not fit each other")
    count = len(sound.samples) // sound.bytes_per_frame * sound.channels
    if sound.coding == _FLOAT:
        samples = np.nan_to_num(np.frombuffer(sound.samples, f"<f{width}", count)).clip(-1, 1) * (2.0**31 - 128)
    elif width == 3:
        samples = np.pad(np.frombuffer(sound.samples, np.uint8, 3 * count).reshape(-1, 3), ((0, 0), (1, 0))).view("<i4")
    else:
        samples = np.frombuffer(sound.samples, f"<i{width}", count)
        samples = samples ^ np.int8(-128) if width == 1 else samples  # One byte is unsigned.
    return np.asarray(samples / np.float32(1 << 15) if as_floats else samples).astype(dtype).reshape(-1, sound.channels)
