"""Faults in a GIF that Pillow misses, since it stops reading once the first frame has its pixels."""

import struct
from typing import NamedTuple

_TABLE_SIZE = 4096
_GRAPHIC_CONTROL = 0xF9


class Frame(NamedTuple):
    pixels: int
    palette_size: int
    transparent: int | None
    pixel_bits: int
    stream: bytes


def first_frame(data: bytes) -> Frame:
    """Raises ValueError unless the blocks lead to the trailer, with every frame on the screen."""
    first = transparent = None
    try:
        screen_width, screen_height, screen_flags = struct.unpack_from("<HHB", data, 6)
        position = 13 + 3 * _palette_size(screen_flags)
        while data[position] != ord(";") or first is None:
            if data[position] == ord("!"):  # An extension.
                if data[position + 1] == _GRAPHIC_CONTROL and data[position + 3] & 1:
                    transparent = data[position + 6]
                position = _blocks(data, position + 2)[1]
                continue
            separator, left, top, width, height, flags = struct.unpack_from("<c4HB", data, position)
            start = position + 10 + 3 * _palette_size(flags)
            if separator != b"," or not 1 <= data[start] <= 11:
                raise ValueError(f"the GIF has an invalid block at byte {position}")
            if left + width > screen_width or top + height > screen_height:
                raise ValueError("the GIF has a frame that reaches past its size")
            stream, position = _blocks(data, start + 1)
            palette_size = _palette_size(flags) or _palette_size(screen_flags)
            first = first or Frame(width * height, palette_size, transparent, data[start], stream)
    except (IndexError, struct.error):
        raise ValueError("the GIF lacks its end") from None
    return first


def measure(frame: Frame) -> tuple[int, set[int]]:
    """How many pixels the data gives, and their palette entries. This is LZW, keeping only each string's length."""
    clear = 1 << frame.pixel_bits
    lengths, width = [1] * (clear + 2), frame.pixel_bits + 1
    total = previous = pending = bits = 0
    colors: set[int] = set()
    for byte in frame.stream:
        pending, bits = pending | byte << bits, bits + 8
        while bits >= width:
            code, pending, bits = pending & (1 << width) - 1, pending >> width, bits - width
            if code == clear:
                del lengths[clear + 2 :]
                width, previous = frame.pixel_bits + 1, 0
                continue
            if previous and len(lengths) < _TABLE_SIZE:
                lengths.append(previous + 1)
                width = min(12, len(lengths).bit_length())
            if code == clear + 1 or code >= len(lengths):
                return total, colors
            if code < clear:
                colors.add(code)
            previous = lengths[code]
            total += previous
    return total, colors


def _palette_size(flags: int) -> int:
    return 2 << (flags & 7) if flags & 0x80 else 0


def _blocks(data: bytes, position: int) -> tuple[bytes, int]:
    """The content of a chain of blocks, and where it ends."""
    pieces = []
    while size := data[position]:
        pieces.append(data[position + 1 : position + 1 + size])
        position += 1 + size
    return b"".join(pieces), position + 1
