"""Which of TensorFlow, OpenCV and Pillow would refuse an image, and whether it decodes with pixels lost.

The decoders meant are `tf.io.decode_image`, `cv2.imdecode` and `Image.load`. Only Pillow need be installed.
"""

from __future__ import annotations

import re
import struct
from typing import NamedTuple

from isal import isal_zlib

from recordkit.images import gif
from recordkit.images.probe import ImageError, ImageInfo, jpeg_segments, open_with_pillow, png_chunks

ALL_DECODERS = ("TensorFlow", "OpenCV", "Pillow")

_REFUSE_FORMAT = {
    **dict.fromkeys(("tiff", "jpeg2000", "ppm", "avif"), ("TensorFlow",)),
    **dict.fromkeys(("tga", "ico"), ("TensorFlow", "OpenCV")),
}
_END_OF_IMAGE = b"\xff\xd9"
_DAMAGE = re.compile(r"premature end of data|bad Huffman code|bad arithmetic code|instead of RST|Inconsistent prog")
_EXTRA_BYTES = re.compile(r"(\d+) extraneous bytes before marker 0x(\w\w)")
_HARMLESS_EXTRA_BYTES = 8  # Cameras pad a scan by a few bytes. A decoder that lost its place leaves more.
_PNG_CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}


class Verdict(NamedTuple):
    cause: str
    refused_by: tuple[str, ...] = ()
    """Empty if every decoder gives a picture, though not the one that was saved."""
    is_sound: bool = False
    """Whether only the format is at fault, so that the picture can be saved in another."""


def verify(data: bytes, info: ImageInfo, decode: bool = True) -> Verdict | None:
    """None for an image that every decoder reads whole."""
    if info.format == "jpeg":
        return _verify_jpeg(data, info, decode)
    if info.format == "png":
        return _verify_png(data, info, decode)
    if decode and (refusal := _pillow_refusal(data)):
        return refusal
    if info.format in _REFUSE_FORMAT:
        return Verdict(f"it is a {info.format.upper()} image", _REFUSE_FORMAT[info.format], is_sound=True)
    if info.format == "bmp":
        return _verify_bmp(data, info)
    return _verify_gif(data, decode) if info.format == "gif" else None


def _pillow_refusal(data: bytes) -> Verdict | None:
    try:
        open_with_pillow(data, load=True)
    except ImageError as error:
        return Verdict(str(error), ALL_DECODERS)
    return None


def _verify_jpeg(data: bytes, info: ImageInfo, decode: bool) -> Verdict | None:
    if not data.endswith(_END_OF_IMAGE):
        # A thumbnail has an end marker too, so only one after the scan counts.
        scan_start = max((end for marker, _, end in jpeg_segments(data) if marker == 0xDA), default=len(data))
        if data.find(_END_OF_IMAGE, scan_start) < 0:
            return _cut_jpeg(data)
    if not decode or _complaint(data, info) is None:
        return None
    # libjpeg-turbo stops at its first complaint, and a harmless one about the headers may hide damage after it.
    bare = _bare_jpeg(data)
    complaint = _complaint(bare, info)
    if complaint and "Premature end of JPEG file" in complaint:
        return _cut_jpeg(data)
    if refusal := _pillow_refusal(data):
        return refusal._replace(cause=complaint or refusal.cause)
    if complaint is None:
        return None
    if extra := _EXTRA_BYTES.search(complaint):
        count, end = int(extra[1]), bare.find(_END_OF_IMAGE)
        is_padding = extra[2] == "d9" and len(set(bare[end - count : end])) == 1
        if count > _HARMLESS_EXTRA_BYTES and not is_padding:
            return Verdict(f"the decoder loses its place in the compressed data ({complaint})")
        return _grey_ending(data, complaint) if extra[2] != "d9" else None
    if _DAMAGE.search(complaint):
        return Verdict(f"the compressed data is cut or corrupt ({complaint.removeprefix('Corrupt JPEG data: ')})")
    if re.search(r"Unsupported marker|Invalid JPEG file structure|Bogus|Invalid component", complaint):
        # Met after the last row, when Pillow and OpenCV have their picture already.
        return Verdict(complaint, ("TensorFlow",))
    return _grey_ending(data, complaint)


def _cut_jpeg(data: bytes) -> Verdict:
    refused_by = ALL_DECODERS if _pillow_refusal(data) else ("TensorFlow",)
    return Verdict("the JPEG is cut short: it has no end marker", refused_by)


def _complaint(data: bytes, info: ImageInfo) -> str | None:
    import simplejpeg

    try:
        # The smallest scale, in grey, still goes through all of the compressed data.
        simplejpeg.decode_jpeg(data, "CMYK" if info.color == "cmyk" else "GRAY", min_height=1, min_width=1)
    except ValueError as error:
        return str(error)
    return None


def _bare_jpeg(data: bytes) -> bytes:
    """The same compressed data without metadata, stray bytes, or scan parameters that decoders ignore."""
    pieces, end, sequential = [b"\xff\xd8"], 2, False
    for marker, start, end in jpeg_segments(data):
        sequential |= marker in (0xC0, 0xC1)
        if marker == 0xDA and sequential:
            pieces.append(data[start : end - 3] + b"\x00\x3f\x00")
        elif marker < 0xE0 or marker == 0xFE:
            pieces.append(data[start:end] if marker != 0xFE else b"")
    return b"".join(pieces) + data[end:]


def _grey_ending(data: bytes, complaint: str) -> Verdict | None:
    """Where a harmless complaint ends the check early, look for the grey that decoders fill a cut image with."""
    image = open_with_pillow(data, load=True).convert("RGB")
    corner = image.crop((max(0, image.width - 8), image.height - 1, image.width, image.height))
    if corner.getextrema() == ((128, 128),) * 3:
        return Verdict(f"the compressed data ends early, and the rest is grey ({complaint})")
    return None


def _verify_png(data: bytes, info: ImageInfo, decode: bool) -> Verdict | None:
    cause = _libpng_refusal(data, info, decode)
    pillow = _pillow_refusal(data) if decode or cause else None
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
