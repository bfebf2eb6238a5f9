"""The decoders' verdict on a JPEG."""

from __future__ import annotations

import hashlib
import itertools
import re

import numpy as np
import simplejpeg
from numpy.typing import NDArray

from recordkit.images.probe import ImageError, ImageInfo, jpeg_segments, open_with_pillow
from recordkit.images.verdict import ALL_DECODERS, Verdict, pillow_refusal

_END_OF_IMAGE = b"\xff\xd9"
_DAMAGE = re.compile(r"premature end of data|bad Huffman code|bad arithmetic code|instead of RST|Inconsistent prog")
_EXTRA_BYTES = re.compile(r"(\d+) extraneous bytes before marker 0x(\w\w)")
_HARMLESS_EXTRA_BYTES = 8  # Cameras pad a scan by a few bytes. A decoder that lost its place leaves more.
_MARKER_AFTER_SCAN = re.compile(rb"\xff[^\x00\xff]")
_FIRST_RESTART = 0xD0
_FILLER = bytes(range(0x51, 0x71))


def verify_jpeg(data: bytes, info: ImageInfo, decode: bool) -> Verdict | None:
    if not data.endswith(_END_OF_IMAGE):
        # A thumbnail has an end marker too, so only one after the scan counts.
        scan_start = max((end for marker, _, end in jpeg_segments(data) if marker == 0xDA), default=len(data))
        if data.find(_END_OF_IMAGE, scan_start) < 0:
            return _cut_jpeg(data)
    if info.is_lossless_jpeg:
        damage = (pillow_refusal(data) or _damage_in_pixels(data, info)) if decode else None
        return damage or Verdict("it is a lossless JPEG", ("TensorFlow",), is_sound=True)
    return _damage_in_pixels(data, info) if decode else None


def decode_reduced(data: bytes, info: ImageInfo, colorspace: str, factor: int = 8) -> NDArray[np.uint8]:
    """The picture made 1, 2, 4 or 8 times smaller. Raises ValueError at libjpeg-turbo's first complaint.

    Even the smallest scale, in grey, goes through all of the compressed data. A lossless JPEG must never come here.
    """
    pixels: NDArray[np.uint8] = simplejpeg.decode_jpeg(
        data, colorspace, min_height=-(-info.height // factor), min_width=-(-info.width // factor)
    )
    return pixels


def _damage_in_pixels(data: bytes, info: ImageInfo) -> Verdict | None:
    if _complaint(data, info) is None:
        return None
    # libjpeg-turbo stops at its first complaint, and a harmless one about the headers may hide damage after it.
    bare = _bare_jpeg(data)
    complaint = _complaint(bare, info)
    if complaint and "Premature end of JPEG file" in complaint:
        return _cut_jpeg(data)
    if refusal := pillow_refusal(data):
        return refusal._replace(cause=complaint or refusal.cause)
    if complaint is None:
        return None
    if extra := _EXTRA_BYTES.search(complaint):
        count, end = int(extra[1]), bare.find(_END_OF_IMAGE)
        is_padding = extra[2] == "d9" and len(set(bare[end - count : end])) == 1
        if count > _HARMLESS_EXTRA_BYTES and not is_padding:
            return Verdict(f"the decoder loses its place in the compressed data ({complaint})")
        return _damage_by_trial(data, info) if extra[2] != "d9" else None
    if _DAMAGE.search(complaint):
        return Verdict(f"the compressed data is cut or corrupt ({complaint.removeprefix('Corrupt JPEG data: ')})")
    if re.search(r"Unsupported marker|Invalid JPEG file structure|Bogus|Invalid component", complaint):
        # Met after the last row, when Pillow and OpenCV have their picture already.
        return Verdict(complaint, ("TensorFlow",))
    return _damage_by_trial(data, info)


def _cut_jpeg(data: bytes) -> Verdict:
    refused_by = ALL_DECODERS if pillow_refusal(data) else ("TensorFlow",)
    return Verdict("the JPEG is cut short: it has no end marker", refused_by)


def _complaint(data: bytes, info: ImageInfo) -> str | None:
    try:
        if info.is_lossless_jpeg:
            # It cannot be scaled or converted. Asked to scale it, libjpeg-turbo writes past the smaller buffer.
            simplejpeg.decode_jpeg(data, {"grey": "GRAY", "cmyk": "CMYK"}.get(info.color, "RGB"))
        else:
            decode_reduced(data, info, "CMYK" if info.color == "cmyk" else "GRAY")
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


def _damage_by_trial(data: bytes, info: ImageInfo) -> Verdict | None:
    """Find damage where libjpeg-turbo's strict mode cannot: it refuses rare samplings, and stops at any complaint.

    A sound scan is used up exactly. So bytes added after it change no pixel, and bytes taken from its end do.
    """
    stretches = _coded_stretches(data)
    if not stretches:
        return None
    expected = 0
    for _, end in stretches:  # Restart markers count from 0 to 7, again and again, within each scan.
        number = data[end + 1] - _FIRST_RESTART
        if number in range(8) and number != expected:
            return Verdict("the compressed data is cut or corrupt: its restart markers are out of order")
        expected = (number + 1) % 8 if number in range(8) else 0
    pixels = _pixel_digest(data)
    edges = [0, *(end for _, end in stretches), len(data)]
    filled = _FILLER.join(data[start:end] for start, end in itertools.pairwise(edges))
    # An arithmetic coder leaves out its last zeros, so there the decoder is meant to read past the end.
    if not info.is_arithmetic_jpeg and _pixel_digest(filled) != pixels:
        return Verdict("the compressed data ends early, and the rest of the picture is filled in")
    start, end = stretches[-1]
    cut = end - 4 * _HARMLESS_EXTRA_BYTES
    if cut > start and len(set(data[cut:end])) > _HARMLESS_EXTRA_BYTES:
        is_unused = _pixel_digest(data[:cut] + _FILLER + data[end:]) == pixels
        return Verdict("the decoder loses its place in the compressed data") if is_unused else None
    return None


def _coded_stretches(data: bytes) -> list[tuple[int, int]]:
    """The start and end of each scan's compressed data, or of each part of it between restart markers."""
    stretches = []
    position = max((end for marker, _, end in jpeg_segments(data) if marker == 0xDA), default=len(data))
    is_coded = True
    while match := _MARKER_AFTER_SCAN.search(data, position):
        if is_coded:
            stretches.append((position, match.start()))
        marker, position = match[0][-1], match.end()
        if marker == 0xD9:
            break
        is_restart = marker - _FIRST_RESTART in range(8)
        is_coded = is_restart or marker == 0xDA
        position += 0 if is_restart else int.from_bytes(data[position : position + 2], "big")
    return stretches


def _pixel_digest(data: bytes) -> bytes | None:
    try:
        return hashlib.sha256(open_with_pillow(data, load=True).tobytes()).digest()
    except ImageError:
        return None
