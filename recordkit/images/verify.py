"""Which of TensorFlow, OpenCV and Pillow would refuse an image, and whether it decodes with pixels lost.

The decoders meant are `tf.io.decode_image`, `cv2.imdecode` and `Image.load`. Only Pillow need be installed.
"""

from __future__ import annotations

import struct

from isal import isal_zlib

from recordkit.images import gif
from recordkit.images.probe import ImageInfo, png_chunks
from recordkit.images.verdict import ALL_DECODERS, Verdict, pillow_refusal
from recordkit.images.verify_jpeg import verify_jpeg

_REFUSE_FORMAT = {
    **dict.fromkeys(("tiff", "jpeg2000", "ppm", "avif"), ("TensorFlow",)),
    **dict.fromkeys(("tga", "ico"), ("TensorFlow", "OpenCV")),
}
_PNG_CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}


def verify(data: bytes, info: ImageInfo, decode: bool = True, pillow_loads: bool = False) -> Verdict | None:
    """None for an image that every decoder reads whole. A caller that has seen Pillow load it can spare that trial."""
    if info.format == "jpeg":
        return verify_jpeg(data, info, decode)
    if info.format == "png":
        return _verify_png(data, info, decode, pillow_loads)
    if decode and not pillow_loads and (refusal := pillow_refusal(data)):
        return refusal
    if info.format in _REFUSE_FORMAT:
        return Verdict(f"it is a {info.format.upper()} image", _REFUSE_FORMAT[info.format], is_sound=True)
    if info.format == "bmp":
        return _verify_bmp(data, info)
    return _verify_gif(data, decode) if info.format == "gif" else None


def _verify_png(data: bytes, info: ImageInfo, decode: bool, pillow_loads: bool) -> Verdict | None:
    cause = _libpng_refusal(data, info, decode)
    pillow = pillow_refusal(data) if (decode or cause) and not pillow_loads else None
    if cause:
        return Verdict(cause, ALL_DECODERS if pillow else ("TensorFlow", "OpenCV"))
    if pillow and "checksum" in pillow.cause:  # libpng only warns about a chunk that it does not need.
        return pillow._replace(refused_by=("Pillow",))
    return pillow


def _libpng_refusal(data: bytes, info: ImageInfo, decode: bool) -> str | None:
    """What TensorFlow and OpenCV check and Pillow does not."""
    view, compressed, kind = memoryview(data), [], b""
    for kind, start, end in png_chunks(data):
        if not kind.isalpha() or (kind[:1].isupper() and kind not in (b"IHDR", b"PLTE", b"IDAT", b"IEND")):
            return f"the PNG has an invalid chunk at byte {start}"
        if (
            kind[:1].isupper()
            and isal_zlib.crc32(view[start + 4 : end - 4]) != struct.unpack_from(">I", data, end - 4)[0]
        ):
            return f"the PNG's {kind.decode()} chunk fails its checksum"
        if kind == b"IDAT":
            compressed.append(view[start + 8 : end - 4])
    if kind != b"IEND":
        return "the PNG is cut short: it has no IEND chunk"
    if not decode:
        return None
    expected = info.height * (1 + (info.width * data[24] * _PNG_CHANNELS[data[25]] + 7) // 8)
    stream, size = isal_zlib.decompressobj(), 0
    try:
        for piece in compressed:
            pending: bytes | memoryview = piece
            while pending and not stream.eof and size <= 2 * expected + 1024:
                size += len(stream.decompress(pending, 1 << 20))
                pending = stream.unconsumed_tail
        size += len(stream.flush()) if size <= 2 * expected + 1024 else 0
    except isal_zlib.error:  # type: ignore[misc]
        return "the PNG's compressed data is corrupt"
    return "the PNG's compressed data ends early" if size < expected or (size == expected and not stream.eof) else None


def _verify_gif(data: bytes, decode: bool) -> Verdict | None:
    try:
        frame = gif.first_frame(data)
    except ValueError as error:
        return Verdict(str(error), ("TensorFlow", "OpenCV"))
    pixels, colors = gif.measure(frame) if decode else (0, set())
    if pixels > frame.pixels:
        return Verdict("the GIF's compressed data gives more pixels than its frame holds", ("OpenCV",))
    if any(color >= frame.palette_size and color != frame.transparent for color in colors):
        return Verdict("the GIF uses a colour that its palette lacks", ("TensorFlow", "OpenCV"))
    return None


def _verify_bmp(data: bytes, info: ImageInfo) -> Verdict | None:
    start, header_size = struct.unpack_from("<II", data, 10)
    bits, method = struct.unpack_from("<HI", data, 28) if header_size >= 40 and len(data) >= 34 else (0, 0)
    if bits not in (8, 24, 32) or method in (1, 2):
        return Verdict("it is a BMP that is compressed, or not of 8, 24 or 32 bits", ("TensorFlow",), is_sound=True)
    expected = start + (bits * info.width + 31) // 32 * 4 * info.height
    if not 0 <= len(data) - expected <= 3:
        return Verdict("the BMP's size is not what its header says", ("TensorFlow",), is_sound=len(data) > expected)
    return None
