"""WAV files. The standard library's reader cannot tell what a file of floats is, nor that one is cut short."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_CHUNK, _FORMAT = struct.Struct("<4sI"), struct.Struct("<HHIIHH")
_PCM, _FLOAT, _EXTENSIBLE = 1, 3, 0xFFFE
_OPEN_ENDED = 0x7FFF0000  # What writes to a pipe cannot know the size, and states about the largest.
_BEFORE_THE_FORMAT = (b"JUNK", b"bext", b"iXML", b"qlty", b"mext", b"levl", b"link", b"axml")


class Sound(NamedTuple):
    coding: int
    channels: int
    rate: int
    bytes_per_second: int
    bytes_per_frame: int
    bits: int
    samples: bytes

    @property
    def is_compressed(self) -> bool:
        return self.coding not in (_PCM, _FLOAT, _EXTENSIBLE)

    def __str__(self) -> str:
        layout = {1: "mono", 2: "stereo"}.get(self.channels, f"{self.channels} channels")
        coding = (
            "" if (self.coding, self.bits) == (_PCM, 16) else f" {self.bits}-bit" + " float" * (self.coding == _FLOAT)
        )
        return f"WAV {self.rate / 1000:g} kHz {layout}{coding}"


def is_wav(data: bytes) -> bool:
    return data[:4] == b"RIFF" and data[8:12] == b"WAVE"


def read(data: bytes) -> Sound:
    """As leniently as players do. Raises ValueError."""
    if not is_wav(data):
        raise ValueError("it is no WAV file")
    header = None
    for name, start, size in _chunks(data, is_padded=True):
        if start + size > len(data) and not (name == b"data" and size >= _OPEN_ENDED):
            break
        if name == b"fmt " and size >= _FORMAT.size:
            header = _FORMAT.unpack_from(data, start)
        elif name == b"data":
            if header is None or not all(header[1:]):
                raise ValueError("the WAV file does not state its format")
            return Sound._make((*header, data[start : start + size]))
    raise ValueError("the WAV file is cut short, or its header states more than it holds")


def refusal(data: bytes) -> str | None:
    """Why `tf.audio.decode_wav` refuses a file, if it does."""
    try:
        sound = read(data)
    except ValueError as error:
        return str(error)
    chunks = list(_chunks(data, is_padded=False))
    names, end = [name for name, _, _ in chunks], sum(chunks[-1][1:])
    _, _, format_size = first = next((chunk for chunk in chunks if chunk[0] not in _BEFORE_THE_FORMAT), chunks[0])
    if (sound.coding, sound.bits) != (_PCM, 16):
        coding = {_PCM: "PCM", _FLOAT: "floats", _EXTENSIBLE: "samples under an extensible header"}
        cause = f"it holds {sound.bits}-bit {coding.get(sound.coding, 'compressed samples')}, not plain 16-bit PCM"
    elif first[0] != b"fmt " or format_size not in (16, 18):
        cause = "it does not start with a plain format chunk"
    elif names.count(b"data") != 1 or end < len(data) or (names[-1] == b"data" and end > len(data)):
        cause = "its chunks do not add up to its size, as when it was written to a pipe or has padding"
    else:
        return None
    return f"tf.audio.decode_wav refuses the file, since {cause}"


def _chunks(data: bytes, is_padded: bool) -> Iterator[tuple[bytes, int, int]]:
    """The name, the start and the size of each. A chunk of an odd size is padded, which TensorFlow does not know."""
    at = 12
    while at + _CHUNK.size <= len(data):
        name, size = _CHUNK.unpack_from(data, at)
        yield name, at + _CHUNK.size, size
        at += _CHUNK.size + size + size % 2 * is_padded


def decode(data: bytes, dtype: str) -> NDArray[Any]:
    """Samples by channels. Floats are from -1 to 1, of the files that `tf.audio.decode_wav` takes. Raises ValueError.

    Integers are the samples as they are stored, which is what TensorFlow Datasets gives.
    """
    sound, as_floats = read(data), "float" in dtype
    if as_floats and (cause := refusal(data)):
        raise ValueError(cause)
    if sound.is_compressed:
        raise ValueError("the WAV file holds compressed samples, which recordkit does not decode")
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
